#pragma once

#include <cstdint>
#include <deque>
#include <mutex>

#include "base/clock.hpp"
#include "client/session/client_slot.hpp"
#include "client/session/holds.hpp"
#include "client/session/leased_entries.hpp"
#include "shm/waiter.hpp"

namespace evring::client {

// This process's waits that have a `break_after`. Until its record is over, each shows the daemon
// its deadline and holds the ring.
class Deadlines {
  struct Entry : LeasedEntry {
    [[nodiscard]] bool is_free() const noexcept { return hold == nullptr; }

    Hold* hold = nullptr;
    std::uint64_t position = 0;
    std::uint64_t uses = 0;
  };

 public:
  Deadlines(const ClientSlot& slot, Holds& holds)
      : slot_(slot), holds_(holds), entries_(slot, shm::Resource::kWaiters) {}

  void lease_more();

  struct Posting {
    Entry* entry;
    std::uint64_t use;
  };

  // Before the wait is enqueued, since that can block until the deadline breaks the event.
  Posting post(Hold& hold, const shm::WaitEntry& wait);
  // For a wait that has been given up.
  void withdraw(Posting posting) noexcept;

  // Lets go of the waits that are over. Returns whether any is left.
  bool sweep();

 private:
  Entry& take(std::unique_lock<std::mutex>& lock);
  void end(Entry& entry) noexcept;
  bool put_back_if_over(Entry* entry);
  void put_back_all_that_are_over();

  const ClientSlot& slot_;
  Holds& holds_;
  std::mutex mutex_;
  LeasedEntries<Entry> entries_;
  std::deque<Entry*> posted_;  // Oldest first.
};

}  // namespace evring::client
