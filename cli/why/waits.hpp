// A list of waits, as `why` and `top` want it.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "evring/v1/event_service.pb.h"

namespace evring::cli {

using WaitList = google::protobuf::RepeatedPtrField<v1::Wait>;

// Stands for the process, which is a client of each of its arenas. Unique among all domains.
std::string key_of(const v1::Client& client);

void sort_longest_first(WaitList& waits);

// One client's waits of one kind on one event. A stream can have a thousand queued.
struct WaitRun {
  const v1::Wait* first;  // The one for the earliest record.
  std::size_t others;
};

// In the order in which the runs begin in `waits`.
std::vector<WaitRun> runs_of(const WaitList& waits);

// A stream's wait for a record that has not been made.
inline bool is_stream_ahead(const v1::Wait& wait) {
  return wait.kind() == v1::Wait::STREAM && wait.role() != v1::Wait::RECORDER;
}

// Two streams in a healthy ping-pong wait for each other too, but their events move.
inline constexpr auto kTimeToMove = std::chrono::milliseconds(250);

// Those of `later` that `earlier` has too, on an event that has not moved in between.
WaitList stuck_waits(const WaitList& earlier, const WaitList& later);

}  // namespace evring::cli
