// What became of an event whose ring has been reused.
//
// A loss is an event that broke with a record unfinished. Ring::lost_base is the ring's latest, so
// any later event completed. For earlier ones the daemon keeps a circular log, in which the entries
// of each ring are chained, newest first:
//
//   Ring::last_loss --> {base 90, earlier_base 40} --> {base 40, earlier_base 0}
//
// Each entry is true by itself: its event failed, and none between its two bases did. A base that
// no entry covers has no known outcome. So an entry that is overwritten or torn, or was never
// written by whoever raised `lost_base`, can cost an answer but cannot give a wrong one.
#pragma once

#include <cstdint>
#include <optional>

#include "shm/arena.hpp"

namespace evring::shm {

// Whether the marked event is a loss for which log_loss() has not run to its end.
bool is_unlogged_loss(const Ring& ring, std::uint64_t base) noexcept;

// The daemon calls this between marking the event and releasing it. The ticket's entry must have
// been reserved. Without a ticket the ring's earlier events are left with no known outcome.
void log_loss(const RingRef& ring, std::uint64_t base, std::optional<std::uint64_t> ticket);

// Call when a handle's base is not the ring's. Returns if the event is known to have completed its
// records up to `sequence`, or all of them if that is 0, and says whether it completed all. Throws
// kExpired or kInvalidHandle otherwise. It reads only the log's first `readable_entries`.
bool require_finished(const RingRef& ring, std::uint64_t handle_base, std::uint64_t sequence = 0,
                      std::uint32_t readable_entries = kMaxCapacity.losses);

}  // namespace evring::shm
