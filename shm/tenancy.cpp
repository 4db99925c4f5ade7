#include "shm/tenancy.hpp"

#include "shm/ring.hpp"

namespace evring::shm {
namespace {

bool is_held_by_others(const RingRef& ring, std::uint32_t client) noexcept {
  const std::uint32_t own = client == kNoClient ? kPinned : 0;
  return (ring->daemon_holds.load() & ~own) != 0 || ring.holders().has_other_than(client);
}

// A break that was asked for keeps the ring until the daemon has released its waiters.
bool has_work_left(const Ring& ring, std::uint64_t base) noexcept {
  if (ring.cause.load() != 0) {
    return ring.phase.load() != kReleased;
  }
  const std::uint64_t write = ring.write.load();
  return (write & kNoMoreClaims) == 0 &&
         (ring.departure.load() != 0 || count_unfinished(ring, base, position_in(write)) != 0);
}

// Prepares the ring for a new event. `write` is stored last, so if the creator dies before that,
// has_event() stays false and the next creator repeats every step.
void reset(Ring& ring, std::uint64_t base, bool was_broken, const NewEvent& event) noexcept {
  if (was_broken) {
    ring.floor.store(base - 1);
    ring.departure.store(0);
    ring.cause.store(0);
    ring.phase.store(kIntact);
    for (Word64& inverted_done : ring.inverted_done) {
      inverted_done.store(0);
    }
  }
  // Relaxed: the release of `write` orders these for whoever finds the event.
  ring.notes.store(0, std::memory_order_relaxed);
  ring.group.store(event.group, std::memory_order_relaxed);
  ring.flags.store(event.flags, std::memory_order_relaxed);
  ring.creator_pid.store(event.creator_pid, std::memory_order_relaxed);
  ring.device_kind.store(0, std::memory_order_relaxed);
  ring.is_replayed.store(0, std::memory_order_relaxed);
  ring.watchers.store(0, std::memory_order_relaxed);
  ring.read.store(base, std::memory_order_relaxed);
  ring.write.store(base, std::memory_order_release);
}

}  // namespace

bool is_occupied(const RingRef& ring) noexcept {
  return ring->daemon_holds.load() != 0 || !ring.holders().empty() ||
         has_work_left(*ring, base_of(*ring));
}

std::uint64_t try_create(const RingRef& ring, std::uint32_t client,
                         const NewEvent& event) noexcept {
  // Of two creators at most one gets past this. The other would restore a kReusing that an opener
  // had cleared.
  if (is_held_by_others(ring, client)) {
    return 0;
  }
  std::uint64_t tag = ring->tag.fetch_or(kReusing) | kReusing;
  // Holds first: a holder could make a record and close between the two checks.
  if (is_held_by_others(ring, client) || has_work_left(*ring, tag & ~kReusing)) {
    return 0;
  }
  const std::uint64_t write = ring->write.load();
  const bool was_broken = (write & kNoMoreClaims) != 0;
  const std::uint64_t base = position_in(write) + (was_broken ? kMaxAhead : 0) + 1;
  if (base >= kMaxPosition || !ring->tag.compare_exchange_strong(tag, base)) {
    return 0;
  }
  reset(*ring, base, was_broken, event);
  return base;
}

}  // namespace evring::shm
