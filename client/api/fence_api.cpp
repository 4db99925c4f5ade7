#include "client/api/boundary.hpp"
#include "client/event/timing.hpp"
#include "shm/breaking.hpp"

using namespace evring;
using namespace evring::client;

// After this long without a word from its host, a remote event is not known to be complete.
constexpr auto kLongestQuery = std::chrono::milliseconds(100);

evring_status evring_event_latest(evring_event* event, uint64_t* sequence) {
  return as_status(
      [&] { required(sequence, "place for the sequence") = event_of(event).latest(); });
}

evring_status evring_event_query(evring_event* event, bool* completed) {
  return as_status([&] {
    Event& self = event_of(event);
    bool& answer = required(completed, "place for the answer");
    try {
      answer = self.query(self.latest(kLongestQuery));
    } catch (const base::Error& error) {
      if (error.code() != base::Code::kTimeout) {
        throw;
      }
      answer = false;
    }
  });
}

evring_status evring_event_synchronize(evring_event* event, int64_t timeout_ns) {
  return as_status([&] {
    Event& self = event_of(event);
    const base::Nanos timeout = duration_of(timeout_ns, "timeout");
    if (self.has_flag(shm::kIsMirror)) [[unlikely]] {
      const base::Deadline deadline = base::Deadline::after(timeout);
      const std::uint64_t latest = self.latest(std::max<base::Nanos>(timeout, kLongestQuery));
      self.synchronize(latest, deadline.left());
    } else {
      self.synchronize(self.latest(), timeout);
    }
  });
}

evring_status evring_event_wait(evring_event* event, evring_stream stream, uint64_t* sequence) {
  return as_status([&] {
    const std::uint64_t latest =
        wait_for_latest(streams(), event_of(event), stream, {.is_fence_held = sequence != nullptr});
    if (sequence != nullptr) {
      *sequence = latest;
    }
  });
}

evring_status evring_fence_query(evring_fence fence, bool* completed) {
  return as_status([&] {
    required(completed, "place for the answer") = event_of(fence.event).query(fence.sequence);
  });
}

evring_status evring_fence_synchronize(evring_fence fence, int64_t timeout_ns) {
  return as_status([&] {
    event_of(fence.event).synchronize(fence.sequence, duration_of(timeout_ns, "timeout"));
  });
}

evring_status evring_fence_wait(evring_fence fence, evring_stream stream,
                                const evring_wait_options* options) {
  return as_status([&] {
    const Fence one = fence_of(fence);
    wait(streams(), {&one, 1}, stream, wait_options_of(options));
  });
}

void evring_fence_drop(evring_fence fence) {
  if (fence.event != nullptr) {
    from_c(fence.event)->drop_fence(fence.sequence);
  }
}

evring_status evring_fence_peek(evring_fence fence) {
  evring_status state = EVRING_OK;
  const evring_status error = as_status([&] {
    const std::optional<Record> record = event_of(fence.event).locate(fence.sequence);
    const shm::Outcome outcome = record ? record->outcome() : shm::Outcome::kCompleted;
    if (outcome == shm::Outcome::kPending) {
      state = EVRING_NOT_READY;
    } else if (outcome == shm::Outcome::kFailed) {
      state = static_cast<evring_status>(shm::report_of(record->ring()).cause);
    }
  });
  return error != EVRING_OK ? error : state;
}

bool evring_fence_guards_host(evring_fence fence) {
  bool guards = false;
  as_status([&] { guards = event_of(fence.event).guards_host(fence.sequence); });
  return guards;
}

evring_status evring_fence_elapsed(evring_fence start, evring_fence end, evring_elapsed* elapsed) {
  return as_status([&] {
    required(elapsed, "place for the time") = elapsed_between(fence_of(start), fence_of(end));
  });
}

evring_status evring_fence_export(evring_fence fence, evring_handle* handle) {
  return as_status([&] {
    event_of(fence.event).require_exportable();
    store(handle, event_of(fence.event).handle_of(fence.sequence));
  });
}

evring_status evring_fence_import(const void* handle, size_t size, evring_fence* fence) {
  return as_status([&] {
    evring_fence& result = required(fence, "place for the fence");
    const shm::Handle decoded = handle_of(handle, size);
    // Taking it for sequence 0 would give a fence that is complete whatever the event does.
    if (decoded.sequence == 0 && !decoded.made) {
      base::fail(base::Code::kInvalidHandle, "this is an event's handle, not a fence's");
    }
    result = {to_c(import_event(decoded, {}).release()), decoded.sequence};
  });
}
