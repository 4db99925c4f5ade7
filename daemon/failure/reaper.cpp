#include "daemon/failure/reaper.hpp"

#include "shm/ring.hpp"
#include "shm/tenancy.hpp"

namespace evring::daemon {
namespace {

using base::Code;
using shm::Resource;

void schedule_break_if_owed(HostedArena& arena, const shm::Ledger& ledger,
                            const shm::Report& report, Breaker& breaker) {
  const std::uint32_t index = ledger.ring.load();
  // Most ledgers owe nothing, and pinning their rings would cost more than this first look.
  if (index >= arena.leases.rings() ||
      !shm::owes(*arena.ring(index), shm::base_of(*arena.ring(index)), ledger)) {
    return;
  }
  const auto event = Pin::current(arena, index);
  if (event && shm::owes(*event->ring(), event->base(), ledger)) {
    breaker.schedule_break(*event, report);
  }
}

void drop_hold(HostedArena& arena, const shm::RingRef& ring, std::uint32_t client, Code departure,
               Breaker& breaker) {
  if (ring.producers().contains(client)) {
    shm::withdraw_producer(ring, client, departure);
  }
  // The client may have died between asking for a break and calling the daemon.
  if (ring->cause.load() != 0 || ring->departure.load() != 0) {
    if (const auto event = Pin::current(arena, ring.index())) {
      breaker.examine(*event, /*awaits_report=*/false);
    }
  }
  // It may also have died between clearing the sleepers' flags and waking them. The word is 0 if
  // none ever slept.
  if (ring->wake.load() != 0) {
    shm::wake(ring, shm::kSleeping | shm::kWatched);
  }
  ring.holders().remove(client);
  arena.buffers.drop_if_unheld(ring.index());
}

}  // namespace

void schedule_breaks_for_dead_client(HostedArena& arena, std::uint32_t client, Breaker& breaker) {
  const shm::Client& slot = arena.memory->client(client);
  const shm::Report report{Code::kProducerLost,
                           slot.exited_cleanly.load() != 0
                               ? "a recorder exited with its record unfinished"
                               : "a recorder died with its record unfinished",
                           shm::load(slot.identity)};
  for (const std::uint32_t index : arena.leases.entries_of(Resource::kLedgers, lessee_of(client))) {
    schedule_break_if_owed(arena, arena.memory->ledger(index), report, breaker);
  }
}

void reclaim(HostedArena& arena, std::uint32_t client, Breaker& breaker) {
  const shm::Client& slot = arena.memory->client(client);
  const Code departure =
      slot.exited_cleanly.load() != 0 ? Code::kProducerClosed : Code::kProducerLost;
  const std::uint32_t end = arena.leases.blocks(Resource::kRings);
  arena.memory->for_each_block_in(slot.regions.load(), end, [&](std::uint32_t block) {
    for (std::uint32_t i = 0; i < shm::kBlockSize; ++i) {
      if (const shm::RingRef ring = arena.ring(block * shm::kBlockSize + i);
          ring.holders().contains(client)) {
        drop_hold(arena, ring, client, departure, breaker);
      }
    }
  });
  arena.leases.take_back(lessee_of(client));
  arena.clients.vacate(client);
}

void schedule_break_for_dead_daemon(HostedArena& arena, Breaker& breaker) {
  schedule_break_if_owed(
      arena, arena.memory->header().daemon_ledger,
      {Code::kProducerLost, "the daemon died in the middle of a RecordEvent", {}}, breaker);
}

}  // namespace evring::daemon
