#include "shm/ring.hpp"

#include <algorithm>

#include "base/futex.hpp"
#include "shm/inbox.hpp"

namespace evring::shm {
namespace {

void wake_watchers(const RingRef& ring) noexcept {
  const Arena& arena = ring.arena();
  if (!arena.do_all_leave_hints()) {
    base::futex_ring(arena.header().activity);
    return;
  }
  const std::uint64_t watchers = ring->watchers.load();
  ring.holders().for_each([&](std::uint32_t client) {
    if (Inbox* inbox = arena.inbox(client);
        inbox != nullptr && (watchers & watcher_bit(client)) != 0) {
      post(*inbox, ring.index());
    }
  });
  if ((watchers & watcher_bit(kNoClient)) != 0 && (ring->daemon_holds.load() & kPinned) != 0) {
    post(*arena.daemon_inbox(), ring.index());
  }
}

}  // namespace

std::uint64_t settle(Ring& ring, std::uint32_t slot) noexcept {
  std::uint64_t settled = ring.inverted_done[slot].load();
  if (settled == 0) {
    const std::uint64_t mine = ~ring.signals[slot].load();
    if (ring.inverted_done[slot].compare_exchange_strong(settled, mine)) {
      settled = mine;
    }
  }
  return ~settled;
}

std::uint64_t count_unfinished(const Ring& ring, std::uint64_t base, std::uint64_t last) noexcept {
  std::uint64_t count = 0;
  // Each record waits for the one before it on its slot, so a slot's signal covers them all.
  for (std::uint64_t n = last; n > base && last - n < kSlots; --n) {
    const std::uint64_t signal = ring.signals[slot_of(n)].load();
    const std::uint64_t inverted_done =
        ring.phase.load() == kIntact ? 0 : ring.inverted_done[slot_of(n)].load();
    const std::uint64_t done = std::max(base, inverted_done == 0 ? signal : ~inverted_done);
    count += done < n ? (n - done + kSlots - 1) / kSlots : 0;
  }
  return count;
}

void announce_watch(Ring& ring, std::uint32_t client) noexcept {
  if ((ring.watchers.load() & watcher_bit(client)) == 0) {
    ring.watchers.fetch_or(watcher_bit(client));
  }
  announce_sleep(ring, kWatched);
}

void wake(const RingRef& ring, std::uint32_t flags) noexcept {
  // Adding 1 to the set flags clears them and carries into the count. Without a count, a second
  // sleeper could restore the very value that the first is about to sleep on, and its wake-up would
  // be lost.
  std::uint32_t word = ring->wake.load();
  while (!ring->wake.compare_exchange_weak(word, (word | kSleeping | kWatched) + 1)) {
  }
  if (((word | flags) & kSleeping) != 0) {
    base::futex_wake_all(ring->wake);
  }
  if (((word | flags) & kWatched) != 0) {
    wake_watchers(ring);
  }
}

void keep_from_gpu(Ring& ring, Claim claim) noexcept {
  if (claim.follows_gpu) {
    raise_to(ring.earlier_on_gpu, claim.position - 1);
  }
  std::uint64_t write = ring.write.load();
  while (position_in(write) == claim.position &&
         !ring.write.compare_exchange_weak(write, write & ~kOnGpu)) {
  }
}

bool owes(const Ring& ring, std::uint64_t base, const Ledger& ledger) noexcept {
#pragma GCC unroll 32
  for (std::uint32_t slot = 0; slot < kSlots; ++slot) {
    const std::uint64_t claimed = ledger.claims[slot].load(std::memory_order_relaxed);
    if (claimed > base && claimed > ring.signals[slot].load()) {
      return true;
    }
  }
  return false;
}

void assign(Ledger& ledger, std::uint32_t ring) noexcept {
#pragma GCC unroll 32
  for (Word64& claimed : ledger.claims) {
    claimed.store(0, std::memory_order_relaxed);
  }
  // Release: a death here must not leave the old claims standing against the new ring.
  ledger.ring.store(ring, std::memory_order_release);
}

}  // namespace evring::shm
