// Lists the waits in progress, for `evring why` and the metrics. Nothing here writes to an arena or
// pins a ring.
#pragma once

#include <cstdint>
#include <vector>

#include "daemon/arena/hosted_arena.hpp"
#include "daemon/events/page.hpp"
#include "daemon/events/pending_calls.hpp"
#include "shm/notes.hpp"
#include "shm/ring.hpp"

namespace evring::daemon {

enum class WaitKind : std::uint8_t { kHost, kStream, kCall, kName };

// One wait, by a host thread, a stream or a gRPC call. Its pointers are valid only until the domain
// next changes.
struct WaitInProgress {
  Cursor place;
  WaitKind kind = WaitKind::kHost;
  Instant since;                    // Never in the future.
  Instant break_at = base::kNever;  // When it will break the event, if nothing changes.
  bool is_one_of_several = false;

  // The awaited record, for every kind but kName.
  HostedArena* arena = nullptr;
  std::uint32_t ring = 0;
  std::uint64_t base = 0;
  std::uint64_t position = 0;

  std::uint32_t client = shm::kNoClient;     // kHost and kStream.
  const shm::ProcessInfo* caller = nullptr;  // kCall and kName.
  const std::string* name = nullptr;         // kName.

  // Whether the record has yet to be made.
  [[nodiscard]] bool is_ahead() const noexcept {
    return position > shm::last_claimed(*arena->ring(ring));
  }
};

// Appends the waits of the arena's live clients.
void collect_waits(HostedArena& arena, Instant now, std::vector<WaitInProgress>& waits);

// The waits of gRPC callers, for records and for names.
std::vector<WaitInProgress> waits_of(const PendingCalls& calls);

}  // namespace evring::daemon
