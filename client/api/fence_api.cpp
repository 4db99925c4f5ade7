#include "client/api/boundary.hpp"

using namespace evring;
using namespace evring::client;

evring_status evring_event_latest(evring_event* event, uint64_t* sequence) {
  return guarded([&] { required(sequence, "place for the sequence") = event_of(event).latest(); });
}

evring_status evring_event_query(evring_event* event, bool* completed) {
  return guarded([&] {
    Event& self = event_of(event);
    required(completed, "place for the answer") = self.query(self.latest());
  });
}

evring_status evring_event_synchronize(evring_event* event, int64_t timeout_ns) {
  return guarded([&] {
    Event& self = event_of(event);
    self.synchronize(self.latest(), duration_of(timeout_ns, "timeout"));
  });
}

evring_status evring_event_wait(evring_event* event, evring_stream stream, uint64_t* sequence) {
  return guarded([&] {
    Event& self = event_of(event);
    const std::uint64_t latest = self.latest();
    self.wait(latest, stream, {});
    if (sequence != nullptr) {
      *sequence = latest;
    }
  });
}

evring_status evring_fence_query(evring_fence fence, bool* completed) {
  return guarded([&] {
    required(completed, "place for the answer") = event_of(fence.event).query(fence.sequence);
  });
}

evring_status evring_fence_synchronize(evring_fence fence, int64_t timeout_ns) {
  return guarded([&] {
    event_of(fence.event).synchronize(fence.sequence, duration_of(timeout_ns, "timeout"));
  });
}

evring_status evring_fence_wait(evring_fence fence, evring_stream stream,
                                const evring_wait_options* options) {
  return guarded([&] {
    const evring_wait_options given =
        read_options(options, EVRING_WAIT_OPTIONS_INIT, EVRING_WAIT_AHEAD);
    event_of(fence.event)
        .wait(fence.sequence, stream,
              {duration_of(given.timeout_ns, "timeout"), (given.flags & EVRING_WAIT_AHEAD) != 0,
               duration_of(given.break_after_ns, "break_after")});
  });
}

evring_status evring_fence_export(evring_fence fence, evring_handle* handle) {
  return guarded([&] { store(handle, event_of(fence.event).handle_of(fence.sequence)); });
}

evring_status evring_fence_import(const void* handle, size_t size, evring_fence* fence) {
  return guarded([&] {
    evring_fence& result = required(fence, "place for the fence");
    const shm::Handle decoded = handle_of(handle, size);
    // Taking it for sequence 0 would give a fence that is complete whatever the event does.
    if (decoded.sequence == 0 && !decoded.made) {
      base::fail(base::Code::kInvalidHandle, "this is an event's handle, not a fence's");
    }
    result = {to_c(Event::import(decoded, {}).release()), decoded.sequence};
  });
}
