#include "daemon/domain/waiting.hpp"

#include "daemon/domain/desertion.hpp"
#include "shm/ring.hpp"
#include "shm/tenancy.hpp"
#include "shm/waiter.hpp"

namespace evring::daemon {

// Nobody clears a stream's entry when the stream moves on, so the ring has the last word.
bool is_in_progress(const HostedArena& arena, const shm::WaitEntry& entry) noexcept {
  if ((entry.kind != shm::kHostWaiter && entry.kind != shm::kStreamWaiter) ||
      entry.ring >= arena.leases.rings() || entry.position <= entry.base) {
    return false;
  }
  const shm::Ring& ring = *arena.ring(entry.ring);
  return ring.signals[shm::slot_of(entry.position)].load() < entry.position &&
         ring.phase.load() == shm::kIntact && shm::base_of(ring) == entry.base;
}

void collect_waits(HostedArena& arena, Instant now, std::vector<WaitInProgress>& waits) {
  Desertion desertion(arena);
  for_each_wait(arena, [&](std::uint32_t client, std::uint32_t index, const shm::WaitEntry& entry) {
    const bool is_spared =
        (entry.flags & shm::kOnlyIfDeserted) != 0 && !desertion.is_deserted(entry);
    waits.push_back({.place = {arena.memory->id(), index},
                     .kind = entry.kind == shm::kHostWaiter ? WaitKind::kHost : WaitKind::kStream,
                     .since = std::clamp(entry.since, Instant(), now),
                     .break_at = is_spared ? base::kNever : std::max(entry.break_at, now),
                     .is_one_of_several = (entry.flags & shm::kOneOfSeveral) != 0,
                     .arena = &arena,
                     .ring = entry.ring,
                     .base = entry.base,
                     .position = entry.position,
                     .client = client});
  });
}

}  // namespace evring::daemon
