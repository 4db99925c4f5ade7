#include "client/session/deadlines.hpp"

#include "shm/ring.hpp"

namespace evring::client {

void Deadlines::lease_more() {
  std::unique_lock lock(mutex_);
  entries_.lease_more(lock);
}

Deadlines::Posting Deadlines::post(Hold& hold, const shm::WaitEntry& wait) {
  std::unique_lock lock(mutex_);
  Entry& entry = take(lock);
  posted_.push_back(&entry);
  holds_.retain(hold);
  entry.hold = &hold;
  entry.position = wait.position;
  shm::post_wait(slot_.arena, slot_.arena.waiter(entry.index), wait);
  return {&entry, ++entry.uses};
}

Deadlines::Entry& Deadlines::take(std::unique_lock<std::mutex>& lock) {
  if (!posted_.empty() && put_back_if_over(posted_.front())) {
    posted_.pop_front();
  }
  for (;;) {
    if (Entry* entry = entries_.take()) {
      return *entry;
    }
    // Unless a fair share is over, the next look would come too soon.
    const std::size_t before = posted_.size();
    put_back_all_that_are_over();
    if (before == 0 || 64 * (before - posted_.size()) < before) {
      entries_.lease_more(lock);
    }
  }
}

void Deadlines::withdraw(Posting posting) noexcept {
  const std::scoped_lock lock(mutex_);
  if (posting.entry->uses == posting.use && !posting.entry->is_free()) {
    end(*posting.entry);
  }
}

bool Deadlines::sweep() {
  const std::scoped_lock lock(mutex_);
  put_back_all_that_are_over();
  return !posted_.empty();
}

void Deadlines::put_back_all_that_are_over() {
  std::erase_if(posted_, [this](Entry* entry) { return put_back_if_over(entry); });
}

bool Deadlines::put_back_if_over(Entry* entry) {
  if (!entry->is_free()) {
    if (shm::outcome_of(*entry->hold->ring, entry->position) == shm::Outcome::kPending) {
      return false;
    }
    end(*entry);
  }
  entries_.put_back(*entry);
  return true;
}

void Deadlines::end(Entry& entry) noexcept {
  shm::clear_wait(slot_.arena.waiter(entry.index));
  holds_.release(*std::exchange(entry.hold, nullptr));
}

}  // namespace evring::client
