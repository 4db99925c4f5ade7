// Reads the table in which an arena's clients enter their waits.
#pragma once

#include <cstdint>

#include "daemon/arena/hosted_arena.hpp"
#include "shm/ring.hpp"
#include "shm/tenancy.hpp"
#include "shm/waiter.hpp"

namespace evring::daemon {

// Whether the entry is well formed and its record is still pending. Nobody clears a stream's entry
// when the stream moves on, so only the ring can tell.
inline bool is_in_progress(const HostedArena& arena, const shm::WaitEntry& entry) noexcept {
  if ((entry.kind != shm::kHostWaiter && entry.kind != shm::kStreamWaiter) ||
      entry.ring >= arena.leases.rings() || entry.position <= entry.base) {
    return false;
  }
  const shm::Ring& ring = *arena.ring(entry.ring);
  return ring.signals[shm::slot_of(entry.position)].load() < entry.position &&
         ring.phase.load() == shm::kIntact && shm::base_of(ring) == entry.base;
}

// Calls `visit(client, index, entry)` for each wait in progress of a live client.
void for_each_wait(const HostedArena& arena, const auto& visit) {
  arena.for_each_leased(shm::Resource::kWaiters, [&](std::uint32_t client, std::uint32_t index) {
    const auto entry = shm::read_wait(arena.memory->waiter(index));
    if (entry && is_in_progress(arena, *entry)) {
      visit(client, index, *entry);
    }
  });
}

}  // namespace evring::daemon
