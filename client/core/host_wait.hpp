// How a host thread waits. The caller holds the ring.
#pragma once

#include <evring/evring.h>

#include <cstdint>

#include "base/clock.hpp"
#include "shm/ring.hpp"

namespace evring::client {

// kPending if the deadline came first.
shm::Outcome await_outcome(const shm::RingRef& ring, std::uint64_t position,
                           evring_wait_policy policy, base::Deadline deadline) noexcept;

// Until the record has been made or has failed. False if the deadline came first.
bool await_made(const shm::RingRef& ring, std::uint64_t position, evring_wait_policy policy,
                base::Deadline deadline) noexcept;

// Until the daemon has broken the event, or the deadline.
void await_break(const shm::RingRef& ring, base::Deadline deadline) noexcept;

}  // namespace evring::client
