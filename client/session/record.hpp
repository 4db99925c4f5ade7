#pragma once

#include <cstdint>

#include "client/session/holds.hpp"
#include "client/session/wait_report.hpp"
#include "shm/ring.hpp"

namespace evring::client {

// A record on its ring, for as long as its user has a reference to the hold.
struct Record {
  const Hold* hold;
  std::uint64_t position;

  [[nodiscard]] const shm::RingRef& ring() const noexcept { return hold->ring; }
  [[nodiscard]] shm::Outcome outcome() const noexcept { return shm::outcome_of(*ring(), position); }

  // A GPU's write wakes no futex, so whoever waits for such a record has to poll.
  [[nodiscard]] bool may_be_on_gpu() const noexcept {
    return shm::last_on_gpu(*ring()) >= position;
  }

  [[nodiscard]] WaitReport::Wait waited_for_since(base::Instant since) const noexcept {
    return {&*ring(), hold->base, position, since, ring().index()};
  }
};

}  // namespace evring::client
