// Turns statuses into the exceptions of evring/_errors.py.
#pragma once

#include <string>

#include "base/error.hpp"
#include "python/binding/binding.hpp"

namespace evring::python {

// Makes the evring.Fence that a Broken exception carries. bind_fence() sets it, since a Fence
// raises errors itself and so cannot be known here.
inline nb::object (*make_fence_object)(evring_fence) = nullptr;

// Replaces what is not UTF-8, so that it cannot raise in place of the error that it describes: a
// command's name may be any bytes.
nb::str str_of(const char* text);

// Raises this thread's last error. If that is a break, `event` is the event that broke, or null.
[[noreturn]] void raise_last_error(evring_event* event);
// Not for a break, whose exception needs a culprit.
[[noreturn]] void raise_error(evring_status status, const std::string& message);
[[noreturn]] void raise_invalid(const std::string& message);
[[noreturn]] void raise_wrong_type(const char* expected, nb::handle given);

inline void check(evring_status status, evring_event* event = nullptr) {
  if (status != EVRING_OK) [[unlikely]] {
    raise_last_error(event);
  }
}

// Whether the status says that an event has broken.
inline bool is_break(evring_status status) noexcept {
  return base::is_break(static_cast<base::Code>(status));
}

}  // namespace evring::python
