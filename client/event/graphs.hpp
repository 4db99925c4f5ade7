// Records and waits in a captured graph.
//
// A graph replays its stream operations with frozen values, and a GPU has no atomics on host memory
// with which to claim a position. So each replay runs a short host function instead. For a record
// that is the record. For a wait it shuts a gate of its own, a word on which the graph then
// waits with a frozen stream operation, and the Watcher opens the gate when the record completes,
// or the StreamGuard if it fails. Nothing spins.
#pragma once

#include <span>

#include "client/event/event.hpp"
#include "client/event/gpu_stream.hpp"

namespace evring::client {

// These throw kUnsupported, with the capture still valid, for what cannot be replayed faithfully.
void capture_records(std::span<Event* const> events, std::uint64_t expected,
                     const GpuStream& stream);
void capture_waits(std::span<const Fence> fences, const GpuStream& stream,
                   const WaitOptions& options);

}  // namespace evring::client
