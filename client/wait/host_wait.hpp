// How a host thread waits. A wait also ends, as at its deadline, when the application's interrupt
// check asks for that.
#pragma once

#include <evring/evring.h>

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "base/futex.hpp"
#include "client/session/record.hpp"

namespace evring::client {

// kPending if the deadline came first.
shm::Outcome await_outcome(Record record, evring_wait_policy policy, base::Deadline deadline);

// Until the record has been made or has failed. False if the deadline came first.
bool await_made(Record record, evring_wait_policy policy, base::Deadline deadline);

// Until the relay has heard from the origin of a mirror, or the mirror has broken (shm/mirror.hpp).
// `next` is its next record. False if the deadline came first.
bool await_refresh(Record next, base::Deadline deadline);

// Until the record is over, in a call that the program does not expect to block, and whose wait is
// therefore neither reported nor interrupted. False if the deadline came first.
bool await_outcome_briefly(Record record, base::Deadline deadline) noexcept;

// Until the daemon has broken the event, or the deadline.
void await_break(const shm::RingRef& ring, base::Deadline deadline) noexcept;

// Until one of the records has completed or failed. False if the deadline came first.
bool await_any(std::span<const Record> records, base::Deadline deadline,
               const std::function<void()>& before_sleep);

// A notifier that is stopped between clearing the flags and its system call hides every later
// wake-up, so no sleep is longer than this.
inline constexpr std::chrono::seconds kLongestSleep{1};

// Sleeping on many rings, through this process's inbox in each of their arenas.
class MultiRingSleep {
 public:
  // Returns the record's outcome. If it is pending, the ring's next news cuts a sleep short.
  shm::Outcome watch(const Record& record);

  // Adds the rings that have had news since the last call. False if it cannot tell which.
  bool read_news(std::vector<const shm::Ring*>& rings);

  // Returns whether a signal handler has run.
  [[nodiscard]] bool sleep(base::Instant until, const base::FutexValue* also = nullptr) const;

 private:
  struct Source {
    const shm::Arena* arena;
    std::uint32_t activity;
    const shm::Inbox* inbox;
    std::uint32_t bell = 0;
    std::uint32_t ticket = 0;
  };

  std::vector<Source> sources_;
};

}  // namespace evring::client
