// Records and waits wherever the caller says: on a GPU's stream, or on the host.
#pragma once

#include <evring/evring.h>

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>

#include "client/event/event.hpp"
#include "client/event/gpu_stream.hpp"

namespace evring::client {

// A batch that is small enough takes no allocation.
template <class T>
using SmallVector = boost::container::small_vector<T, 16>;

std::uint64_t record_on_gpu(Event& event, const GpuStream& stream, std::uint64_t expected);

// Returns the record's sequence, or 0 if it was captured.
inline std::uint64_t record(StreamRuntime& runtime, Event& event, evring_stream stream,
                            std::uint64_t expected) {
  return stream.kind == EVRING_BACKEND_HOST ? event.record_on_host(expected)
                                            : record_on_gpu(event, {runtime, stream}, expected);
}

// Makes every record that can be made, and then throws the first refusal. `sequences` has a 0 for
// each event, which stays if its record is refused or captured.
void record_all(StreamRuntime& runtime, std::span<Event* const> events, evring_stream stream,
                std::uint64_t* sequences);

// Leases and registers now what a later record of the event on the stream will need.
void prepare_record(StreamRuntime& runtime, Event& event, evring_stream stream);

void wait(StreamRuntime& runtime, std::span<const Fence> fences, evring_stream stream,
          const WaitOptions& options);

// For the event's latest record, whose sequence it returns.
std::uint64_t wait_for_latest(StreamRuntime& runtime, Event& event, evring_stream stream,
                              const WaitOptions& options);

}  // namespace evring::client
