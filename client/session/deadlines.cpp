#include "client/session/deadlines.hpp"

#include "shm/ring.hpp"

namespace evring::client {

void Deadlines::lease_more() {
  std::unique_lock lock(mutex_);
  const std::size_t have = entries_.size();
  lock.unlock();
  const std::vector<std::uint32_t> waiters = slot_.lease(shm::Resource::kWaiters, have);
  lock.lock();
  for (const std::uint32_t index : waiters) {
    queue_.push_fresh(entries_.emplace_back(Entry{&slot_.arena.waiter(index), entries_.size()}));
  }
}

Deadlines::Posting Deadlines::post(Hold& hold, const shm::WaitEntry& wait) {
  using Attempt = ReuseQueue<Entry>::Attempt;
  const auto take_if_over = [this](Entry& old) {
    return end_if_over(old) ? Attempt::kTaken : Attempt::kBusy;
  };
  std::unique_lock lock(mutex_);
  Entry* entry = nullptr;
  while ((entry = queue_.take(take_if_over)) == nullptr) {
    lock.unlock();
    lease_more();
    lock.lock();
  }
  queue_.push_used(*entry);
  holds_.retain(hold);
  entry->hold = &hold;
  entry->position = wait.position;
  shm::post_wait(slot_.arena, *entry->waiter, wait);
  return {entry->index, ++entry->uses};
}

void Deadlines::withdraw(Posting posting) noexcept {
  const std::scoped_lock lock(mutex_);
  if (Entry& entry = entries_[posting.entry]; entry.uses == posting.use && entry.hold != nullptr) {
    end(entry);
  }
}

void Deadlines::sweep() {
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_) {
    end_if_over(entry);
  }
}

void Deadlines::end(Entry& entry) noexcept {
  shm::clear_wait(*entry.waiter);
  holds_.release(*std::exchange(entry.hold, nullptr));
}

bool Deadlines::end_if_over(Entry& entry) noexcept {
  if (entry.hold != nullptr &&
      shm::outcome_of(*entry.hold->ring, entry.position) != shm::Outcome::kPending) {
    end(entry);
  }
  return entry.hold == nullptr;
}

}  // namespace evring::client
