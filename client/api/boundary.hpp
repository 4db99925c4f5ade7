// The C ABI's side of the library: checking arguments, and turning exceptions into statuses.
#pragma once

#include <evring/evring.h>

#include <cstddef>
#include <cstring>
#include <span>

#include "client/event/event.hpp"
#include "client/event/streams.hpp"
#include "client/runtime/process.hpp"
#include "shm/sized_structs.hpp"

namespace evring::client {

using shm::read_options;
using shm::write_info;

inline Sessions& sessions() { return Process::current().sessions; }
inline StreamRuntime& streams() { return Process::current().streams; }

// Call in a catch block. Keeps the exception for evring_last_error().
evring_status remember_current_exception(bool tells_program = true) noexcept;

[[gnu::always_inline]] inline evring_status as_status(const auto& work) noexcept {
  try {
    work();
    return EVRING_OK;
  } catch (...) {
    return remember_current_exception();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    base::fail(base::Code::kInvalidArgument, "the ", name, " is null");
  }
  return *pointer;
}

// evring_event is never defined: it is an Event under another name.
inline evring_event* to_c(Event* event) noexcept { return reinterpret_cast<evring_event*>(event); }
inline Event* from_c(evring_event* event) noexcept { return reinterpret_cast<Event*>(event); }

inline Event& event_of(evring_event* event) {
  if (event == nullptr) [[unlikely]] {
    base::fail(base::Code::kInvalidArgument, "the event is null, closed or moved from");
  }
  return *from_c(event);
}

inline Fence fence_of(evring_fence fence) { return {&event_of(fence.event), fence.sequence}; }

// Null for the host and for no device.
const gpu::Device* device_of(const evring_device& device);
// -1 if this process does not see the device, or has not started its driver.
std::int32_t ordinal_of(const shm::DeviceId& id);
evring_wait_policy policy_of(evring_wait_policy given);
std::uint32_t ring_flags_of(std::uint32_t event_flags) noexcept;
WaitOptions wait_options_of(const evring_wait_options* options);

inline base::Nanos duration_of(std::int64_t ns, const char* name) {
  if (ns < 0) [[unlikely]] {
    base::fail(base::Code::kInvalidArgument, "the ", name,
               " is negative; use EVRING_FOREVER for none");
  }
  return base::Nanos(ns);
}

inline Event::Owned import_event(const shm::Handle& handle, const OpenOptions& options) {
  return Event::import(sessions().in_arena(handle.arena), handle, options);
}

inline shm::Handle handle_of(const void* bytes, std::size_t size) {
  return shm::decode({static_cast<const std::byte*>(bytes), bytes != nullptr ? size : 0});
}

inline void store(evring_handle* out, const shm::Handle& handle) {
  shm::encode_to(std::as_writable_bytes(std::span(required(out, "handle").bytes)), handle);
}

}  // namespace evring::client
