// Turns statuses into the exceptions of evring/_errors.py.
#pragma once

#include <string>

#include "python/binding/binding.hpp"

namespace evring::python {

// Raises this thread's last error. If an event broke, `event` is the one that it is about.
[[noreturn]] void raise_last_error(evring_event* event);
// For a status that is no break.
[[noreturn]] void raise_error(evring_status status, const std::string& message);
[[noreturn]] void raise_invalid(const std::string& message);
[[noreturn]] void raise_wrong_type(const char* expected, nb::handle given);

inline void check(evring_status status, evring_event* event = nullptr) {
  if (status != EVRING_OK) [[unlikely]] {
    raise_last_error(event);
  }
}

inline bool is_break(evring_status status) noexcept {
  return status >= EVRING_PRODUCER_LOST && status <= EVRING_DEVICE_ERROR;
}

}  // namespace evring::python
