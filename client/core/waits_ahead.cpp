#include "client/core/waits_ahead.hpp"

#include "shm/ring.hpp"
#include "shm/waiter.hpp"

namespace evring::client {

void WaitsAhead::lease_more() {
  std::unique_lock lock(mutex_);
  const std::size_t have = entries_.size();
  lock.unlock();
  const std::vector<std::uint32_t> blocks = seat_.lease(shm::Resource::kWaiters, have);
  lock.lock();
  for (const std::uint32_t block : blocks) {
    for (std::uint32_t i = 0; i < shm::kBlockSize; ++i) {
      queue_.push_fresh(entries_.emplace_back(
          Entry{&seat_.arena.waiter(block * shm::kBlockSize + i), entries_.size()}));
    }
  }
}

WaitsAhead::Ticket WaitsAhead::post(Hold& hold, std::uint64_t position, base::Nanos break_after) {
  using Verdict = ReuseQueue<Entry>::Verdict;
  const auto take_if_over = [this](Entry& old) {
    return end_if_over(old) ? Verdict::kTaken : Verdict::kBusy;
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
  entry->position = position;
  const base::Instant now = base::Clock::now();
  shm::post_wait(seat_.arena, *entry->waiter,
                 {shm::kStreamWaiter, hold.ring.index(), hold.base, position, now,
                  base::later(now, break_after)});
  return {entry->index, ++entry->uses};
}

void WaitsAhead::withdraw(Ticket ticket) noexcept {
  const std::scoped_lock lock(mutex_);
  if (Entry& entry = entries_[ticket.entry]; entry.uses == ticket.use && entry.hold != nullptr) {
    end(entry);
  }
}

void WaitsAhead::sweep() {
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_) {
    end_if_over(entry);
  }
}

void WaitsAhead::end(Entry& entry) noexcept {
  shm::clear_wait(*entry.waiter);
  holds_.release(*std::exchange(entry.hold, nullptr));
}

bool WaitsAhead::end_if_over(Entry& entry) noexcept {
  if (entry.hold == nullptr) {
    return true;
  }
  shm::Ring& ring = *entry.hold->ring;
  const shm::Outcome outcome = shm::outcome_of(ring, entry.position);
  if (outcome == shm::Outcome::kFailed) {
    // The stream may look only after the ring's reuse, and the daemon knows of no such record.
    shm::raise_to(ring.lost_base, entry.hold->base);
  }
  if (outcome != shm::Outcome::kPending) {
    end(entry);
  }
  return entry.hold == nullptr;
}

}  // namespace evring::client
