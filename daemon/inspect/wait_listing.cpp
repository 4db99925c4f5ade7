#include "daemon/inspect/wait_listing.hpp"

#include "daemon/arena/wait_table.hpp"
#include "daemon/failure/desertion_check.hpp"

namespace evring::daemon {

void collect_waits(HostedArena& arena, Instant now, std::vector<WaitInProgress>& waits) {
  DesertionCheck desertion(arena);
  for_each_wait(arena, [&](std::uint32_t client, std::uint32_t index, const shm::WaitEntry& entry) {
    // A wait on a channel stands for the waits on its members' lives.
    const std::uint32_t flags = arena.ring(entry.ring)->flags.load();
    if ((flags & shm::kIsHidden) != 0) {
      return;
    }
    const bool is_spared =
        (entry.flags & shm::kOnlyIfDeserted) != 0 && !desertion.is_deserted(entry);
    waits.push_back({.place = {arena.memory->id(), index},
                     .kind = entry.kind == shm::kHostWaiter ? WaitKind::kHost : WaitKind::kStream,
                     .since = std::clamp(entry.since, Instant(), now),
                     .break_at = is_spared ? base::kNever : std::max(entry.break_at, now),
                     .is_one_of_several =
                         (entry.flags & shm::kOneOfSeveral) != 0 && (flags & shm::kIsChannel) == 0,
                     .arena = &arena,
                     .ring = entry.ring,
                     .base = entry.base,
                     .position = entry.position,
                     .client = client});
  });
}

std::vector<WaitInProgress> waits_of(const PendingCalls& calls) {
  std::vector<WaitInProgress> waits;
  waits.reserve(calls.size());
  for (const auto& [call, wait] : calls.record_waits()) {
    waits.push_back({.place = {.index = call},
                     .kind = WaitKind::kCall,
                     .since = wait.since,
                     .arena = &wait.event.arena(),
                     .ring = wait.event.ring().index(),
                     .base = wait.event.base(),
                     .position = wait.event.base() + wait.sequence,
                     .caller = &wait.caller});
  }
  for (const auto* name_waits : {&calls.name_waits(), &calls.between_calls()}) {
    for (const auto& [call, wait] : *name_waits) {
      waits.push_back({.place = {.index = call},
                       .kind = WaitKind::kName,
                       .since = wait.since,
                       .caller = &wait.waiter.process,
                       .name = &wait.name});
    }
  }
  return waits;
}

}  // namespace evring::daemon
