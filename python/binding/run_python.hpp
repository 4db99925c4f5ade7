// Before 3.14, a daemon thread that wants the GIL during shutdown is ended by pthread_exit(). That
// unwinds its stack without the GIL, which neither nanobind nor a destructor that drops a reference
// survives. So such a thread sleeps instead, as it does from 3.14.
#pragma once

#include <unistd.h>

#include <exception>

namespace evring::python {

// What pthread_exit() throws is no C++ exception, so the pointer to it is null.
inline void sleep_if_thread_exits(const std::exception_ptr& caught) noexcept {
  while (!caught) {
    pause();
  }
}

// For every call that may run Python code or take the GIL. `call` itself must own no Python
// reference, since unwinding would drop it without the GIL.
decltype(auto) run_python(const auto& call) {
  try {
    return call();
  } catch (...) {
    sleep_if_thread_exits(std::current_exception());
    throw;
  }
}

}  // namespace evring::python
