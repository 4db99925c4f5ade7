// Records that stand for no work, and only wake those who wait for them. They need no ledger: the
// signal is written first, so a recorder that dies halfway leaves a record that is complete
// already, and the next one counts it.
#pragma once

#include <cstdint>

#include "shm/ring.hpp"

namespace evring::shm {

// The position that the next ring_bell() will complete, or that has failed.
inline std::uint64_t next_ringing(Ring& ring) noexcept {
  std::uint64_t position = last_claimed(ring) + 1;
  while (outcome_of(ring, position) == Outcome::kCompleted && position <= last_claimed(ring) + 1) {
    ++position;
  }
  return position;
}

inline void ring_bell(const RingRef& ring) noexcept {
  for (bool has_rung = false; !has_rung;) {
    std::uint64_t last = ring->write.load();
    if ((last & kNoMoreClaims) != 0) {
      return;
    }
    const std::uint64_t position = position_in(last) + 1;
    Word64& signal = ring->signals[slot_of(position)];
    std::uint64_t seen = signal.load();
    has_rung = seen < position && signal.compare_exchange_strong(seen, position);
    if (ring->write.compare_exchange_strong(last, position)) {
      publish(*ring, position);
    }
  }
  notify(ring);
}

}  // namespace evring::shm
