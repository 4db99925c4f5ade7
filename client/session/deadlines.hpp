#pragma once

#include <cstdint>
#include <deque>
#include <mutex>

#include "base/clock.hpp"
#include "client/session/client_slot.hpp"
#include "client/session/holds.hpp"
#include "client/session/reuse_queue.hpp"
#include "shm/waiter.hpp"

namespace evring::client {

// This process's waits that have a `break_after`. Until its record is over, each shows the daemon
// its deadline and holds the ring.
class Deadlines {
 public:
  Deadlines(const ClientSlot& slot, Holds& holds) : slot_(slot), holds_(holds) {}

  void lease_more();

  struct Posting {
    std::size_t entry;
    std::uint64_t use;
  };

  // Before the wait is enqueued, since that can block until the deadline breaks the event.
  Posting post(Hold& hold, const shm::WaitEntry& wait);
  // For a wait that has been given up.
  void withdraw(Posting posting) noexcept;

  // Lets go of the waits that are over.
  void sweep();

 private:
  struct Entry {
    shm::Waiter* waiter;
    std::size_t index;
    Hold* hold = nullptr;
    std::uint64_t position = 0;
    std::uint64_t uses = 0;
  };

  void end(Entry& entry) noexcept;
  bool end_if_over(Entry& entry) noexcept;

  const ClientSlot& slot_;
  Holds& holds_;
  std::mutex mutex_;
  std::deque<Entry> entries_;
  ReuseQueue<Entry> queue_;  // All of them, used or not.
};

}  // namespace evring::client
