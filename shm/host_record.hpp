// A record that the host makes and completes, step by step. Both the library and the daemon's
// RecordEvent go through here. It is inline because it is the library's fast path.
#pragma once

#include <concepts>
#include <cstdint>

#include "shm/arena.hpp"
#include "shm/breaking.hpp"
#include "shm/journal.hpp"
#include "shm/ring.hpp"
#include "shm/stamp.hpp"

namespace evring::shm {

// Makes the event's next record, which is then pending and the latest, and returns its position.
// Throws if the event is broken or its ring is full, or if the record's sequence would not be
// `expected_sequence` (0 accepts any). Only one thread at a time may use `ledger`.
//
// `step` is kHostRecord if complete_host_record() follows at once. It is kPromiseBegun if that
// comes later; then call notify() now, for those who wait for the record to be made.
// `journal` is called with the position, and only while a trace is running.
inline std::uint64_t begin_host_record(const RingRef& ring, std::uint64_t base, Ledger& ledger,
                                       std::uint64_t expected_sequence, JournalStep step,
                                       const std::invocable<std::uint64_t> auto& journal) {
  const Claim claimed =
      claim(*ring, base, ledger, Recorder::kHost, position_expected(base, expected_sequence));
  if (claimed.result != Claim::kClaimed) [[unlikely]] {
    fail_claim(ring, base, claimed, expected_sequence);
  }
  if (is_journal_on(ring.arena())) [[unlikely]] {
    journal(claimed.position);
  }
  if (step == JournalStep::kPromiseBegun) {
    ring->last_promise.store(claimed.position, std::memory_order_relaxed);
  }
  publish(*ring, claimed.position);
  return claimed.position;
}

// Completes that record and wakes its waiters. `is_timed` is whether Ring::flags has kTimed, which
// the library knows without reading the ring.
inline void complete_host_record(const RingRef& ring, std::uint64_t position,
                                 bool is_timed) noexcept {
  if (is_timed) {
    stamp_now(stamp_of(ring, position), position);
  }
  complete(*ring, position);
  notify(ring);
}

}  // namespace evring::shm
