// Records: claiming, publishing and completing them, their outcomes, and waking their waiters.
// The caller holds the ring (tenancy.hpp). Positions are absolute (layout.hpp).
#pragma once

#include <algorithm>
#include <cstdint>

#include "shm/arena.hpp"
#include "shm/layout.hpp"

namespace evring::shm {

constexpr std::uint32_t slot_of(std::uint64_t position) noexcept { return position % kSlots; }

inline void raise_to(Word64& word, std::uint64_t value) noexcept {
  std::uint64_t seen = word.load();
  while (seen < value && !word.compare_exchange_weak(seen, value)) {
  }
}

inline std::uint64_t last_claimed(const Ring& ring) noexcept {
  return position_in(ring.write.load());
}

// The last position that was claimed for a GPU. `write` must be read first, because claim() raises
// `earlier_on_gpu` before it clears kOnGpu there.
inline std::uint64_t last_on_gpu(const Ring& ring) noexcept {
  const std::uint64_t write = ring.write.load();
  return (write & kOnGpu) != 0 ? position_in(write) : ring.earlier_on_gpu.load();
}

// ---- Outcomes -----------------------------------------------------------------------------------

enum class Outcome : std::uint8_t { kPending, kCompleted, kFailed };

// Returns the last position that a slot of a marked ring completed. The first caller's reading of
// the signal is stored and stands for everybody, whatever is written to the signal later.
std::uint64_t settle(Ring& ring, std::uint32_t slot) noexcept;

// The state of a record. Once that is not kPending it never changes.
inline Outcome outcome_of(Ring& ring, std::uint64_t position) noexcept {
  // The signal is read first. If the ring is still intact afterwards, a break cannot have raised
  // it.
  const std::uint64_t signal = ring.signals[slot_of(position)].load();
  const std::uint32_t phase = ring.phase.load();
  if ((phase == kIntact ? signal : settle(ring, slot_of(position))) >= position) {
    return Outcome::kCompleted;
  }
  // A failure shows only once the event's whole group has been marked.
  return phase == kReleased ? Outcome::kFailed : Outcome::kPending;
}

// Whether a record that is over has failed, for a caller that does not hold the ring. Reuse clears
// `inverted_done`, and what is left says only whether this event or a later one was a loss. So it
// may take a completed record for failed, but never the reverse.
inline bool has_failed_without_hold(const Ring& ring, std::uint64_t base,
                                    std::uint64_t position) noexcept {
  return ~ring.inverted_done[slot_of(position)].load() < position ||
         (ring.floor.load() >= position && ring.lost_base.load() >= base);
}

// How many of the records in (base, last] have not completed. It writes nothing to the ring.
std::uint64_t count_unfinished(const Ring& ring, std::uint64_t base, std::uint64_t last) noexcept;

// ---- Waking -------------------------------------------------------------------------------------

// Says that the caller is about to sleep (kSleeping or kWatched), and returns the word's value.
// The caller must then check what it waits for once more.
inline std::uint32_t announce_sleep(Ring& ring, std::uint32_t flag) noexcept {
  const std::uint32_t word = ring.wake.load();
  return (word & flag) != 0 ? word : ring.wake.fetch_or(flag) | flag;
}

// As announce_sleep(), for a client, or the daemon (kNoClient), that watches many rings.
void announce_watch(Ring& ring, std::uint32_t client) noexcept;

// Wakes the sleepers that have announced themselves, and also those of the kinds in `flags`.
void wake(const RingRef& ring, std::uint32_t flags) noexcept;

// Call after making or completing a record. It costs one load unless somebody sleeps.
inline void notify(const RingRef& ring) noexcept {
  if ((ring->wake.load() & (kSleeping | kWatched)) != 0) [[unlikely]] {
    wake(ring, 0);
  }
}

// ---- Recording ----------------------------------------------------------------------------------

// Whether the record that had this slot last is still pending.
inline bool is_slot_busy(const Ring& ring, std::uint64_t base, std::uint64_t position) noexcept {
  return position - base > kSlots && ring.signals[slot_of(position)].load() < position - kSlots;
}

enum class Recorder : std::uint8_t { kHost, kGpu };

struct Claim {
  enum Result : std::uint8_t { kClaimed, kBroken, kRingFull, kUnexpected };
  Result result;
  std::uint64_t position;    // The next record's, whether it was claimed or refused.
  bool follows_gpu = false;  // The record before it is a GPU stream's.
};

// Converts a caller's expected sequence into claim()'s `expected`. In both, 0 means any.
constexpr std::uint64_t position_expected(std::uint64_t base, std::uint64_t sequence) noexcept {
  return sequence == 0 ? 0 : base + std::min(sequence, kMaxPosition);
}

// Takes the next position, which must be `expected` unless that is 0. Only one thread at a time may
// use `ledger`. From here on the caller's death breaks the event, until the record completes.
inline Claim claim(Ring& ring, std::uint64_t base, Ledger& ledger, Recorder recorder,
                   std::uint64_t expected = 0) noexcept {
  for (std::uint64_t last = ring.write.load();;) {
    const std::uint64_t position = position_in(last) + 1;
    if ((last & kNoMoreClaims) != 0) [[unlikely]] {
      return {Claim::kBroken, position};
    }
    if (expected != 0 && position != expected) [[unlikely]] {
      return {Claim::kUnexpected, position};
    }
    if (recorder == Recorder::kHost) {
      if (is_slot_busy(ring, base, position)) [[unlikely]] {
        return {Claim::kRingFull, position};
      }
      if ((last & kOnGpu) != 0) [[unlikely]] {
        raise_to(ring.earlier_on_gpu, position - 1);
      }
    }
    // Relaxed: the daemon reads a ledger only after the kernel has reported its owner's death.
    Word64& noted = ledger.claims[slot_of(position)];
    const std::uint64_t earlier = noted.load(std::memory_order_relaxed);
    noted.store(position, std::memory_order_relaxed);
    const std::uint64_t claimed = position | (recorder == Recorder::kGpu ? kOnGpu : 0);
    if (ring.write.compare_exchange_strong(last, claimed)) [[likely]] {
      return {Claim::kClaimed, position, (last & kOnGpu) != 0};
    }
    noted.store(earlier, std::memory_order_relaxed);
  }
}

// For a record that was claimed for a GPU and will never be enqueued, so that the break which fails
// it need not retire the ring. It has no effect once a later record has been claimed.
void keep_from_gpu(Ring& ring, Claim claim) noexcept;

// Makes a claimed record the latest. A GPU record must be enqueued before this. Otherwise another
// thread could enqueue a wait for it first, and block the hardware queue that the record needs.
inline void publish(Ring& ring, std::uint64_t position) noexcept { raise_to(ring.read, position); }

// Completes a host record. Unlike a GPU's store it cannot lower a signal that a break has raised.
inline void complete(Ring& ring, std::uint64_t position) noexcept {
  raise_to(ring.signals[slot_of(position)], position);
}

// Whether the ledger's owner has a record on the event that has not completed, or was claiming one.
// It means nothing once the ring is marked.
bool owes(const Ring& ring, std::uint64_t base, const Ledger& ledger) noexcept;

// Points a ledger that owes nothing at another ring.
void assign(Ledger& ledger, std::uint32_t ring) noexcept;

}  // namespace evring::shm
