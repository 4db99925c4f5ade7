// Looking at a daemon and its arena from outside, to see that nothing has leaked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <evring/types.hpp>
#include <ostream>

#include "shm/arena.hpp"
#include "tests/support/daemon.hpp"

namespace evring::test {

// Returns once the daemon has acted on every death, abort and close that came before.
void settle(const Daemon& daemon);

// Maps the arena that `handle` belongs to, without becoming a client.
shm::Arena fetch_arena(const Daemon& daemon, const Handle& handle);

shm::RingRef ring_of(const shm::Arena& arena, const Handle& handle);

struct Census {
  std::uint32_t clients = 0;
  std::uint32_t rings = 0;  // Those that cannot be reused.
  // Blocks leased to nobody who is there, producers that hold nothing, and the daemon's own holds.
  std::uint32_t strays = 0;

  friend bool operator==(const Census&, const Census&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Census& census);
};

Census census_of(const shm::Arena& arena);

// The memory behind the arena's sparse file.
std::int64_t allocated_bytes(const shm::Arena& arena);

}  // namespace evring::test
