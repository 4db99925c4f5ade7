// Records and waits wherever the caller says: on a GPU's stream, or on the host.
#pragma once

#include <evring/evring.h>

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>

#include "client/event/event.hpp"

namespace evring::client {

// A batch that is small enough takes no allocation.
template <class T>
using SmallVector = boost::container::small_vector<T, 16>;

std::uint64_t record_on_gpu(Event& event, evring_stream stream, std::uint64_t expected);

// Returns the record's sequence, or 0 if it was captured.
inline std::uint64_t record(Event& event, evring_stream stream, std::uint64_t expected) {
  return stream.kind == EVRING_BACKEND_HOST ? event.record_on_host(expected)
                                            : record_on_gpu(event, stream, expected);
}

// Makes every record that can be made, and then throws the first refusal. `sequences` has a 0 for
// each event, which stays if its record is refused or captured.
void record_all(std::span<Event* const> events, evring_stream stream, std::uint64_t* sequences);

// Gets all that a later record of the event on the stream would have to ask anybody for.
void prepare_record(Event& event, evring_stream stream);

void wait(std::span<const Fence> fences, evring_stream stream, const WaitOptions& options);

// Gives the daemon the wait's deadline, if it has one. `kind` is an shm::Waiter::kind.
std::optional<Deadlines::Ticket> post_deadline(const Fence& fence, const WaitOptions& options,
                                               std::uint32_t kind, base::Instant since);

// For a stream's wait that has no deadline, and that the StreamGuard does not log.
[[gnu::always_inline]] inline void show_stream_wait(const Record& record) {
  Process::current().start_gpu_work();
  record.hold->session->wait_report.note_stream_wait(record.waited_for_since({}));
}

// For the event's latest record, whose sequence it returns.
std::uint64_t wait_for_latest(Event& event, evring_stream stream, const WaitOptions& options);

}  // namespace evring::client
