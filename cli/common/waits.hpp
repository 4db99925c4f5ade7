// Sorts, merges and compares the daemon's lists of waits, for `why` and `top`.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "evring/v1/event_service.pb.h"

namespace evring::cli {

using WaitList = google::protobuf::RepeatedPtrField<v1::Wait>;

// Identifies the client's process, across domains too. Client ids cannot, since a process has one
// for each arena that it uses.
std::string process_key(const v1::Client& client);

void sort_longest_first(WaitList& waits);

// One client's waits of one kind on one event. A stream can have a thousand queued.
struct SimilarWaits {
  const v1::Wait* first;  // The one for the earliest record.
  std::size_t others;
};

// Keeps the order in which each kind first appears in `waits`.
std::vector<SimilarWaits> merge_similar(const WaitList& waits);

// A stream's wait for a record that has not been made.
inline bool is_stream_ahead(const v1::Wait& wait) {
  return wait.kind() == v1::Wait::STREAM && wait.role() != v1::Wait::RECORDER;
}

// Two streams in a healthy ping-pong also wait for each other at any one moment. So a wait counts
// as stuck only if its event has made no progress between two lists that are this far apart.
inline constexpr auto kStuckAfter = std::chrono::milliseconds(250);

// Those of `later` that `earlier` has too, on an event that has not moved in between.
WaitList stuck_waits(const WaitList& earlier, const WaitList& later);

}  // namespace evring::cli
