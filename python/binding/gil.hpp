// Blocking calls: other threads run meanwhile, and the main thread answers signals.
#pragma once

#include "python/binding/binding.hpp"

namespace evring::python {

// Has the library's blocking calls run Python's signal handlers. Call it once, and not again in a
// forked child, which inherits it.
void install_interrupt_check() noexcept;

// Call when the module is loaded, and in a forked child.
void answer_signals_on(unsigned long main_thread) noexcept;
bool is_main_thread() noexcept;

// Lets go of the GIL for a scope.
class ReleasedGil {
 public:
  ReleasedGil() noexcept;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

  // Runs Python's signal handlers. True once one has raised.
  bool handle_signals() noexcept;

 private:
  PyThreadState* thread_;
  ReleasedGil* outer_ = nullptr;  // A signal handler may block too.
  bool is_main_;
  bool has_raised_ = false;
};

// `call` must not touch Python, and must own what it uses: another thread may close it.
// Throws what a signal handler raises, such as KeyboardInterrupt.
evring_status without_gil(const auto& call) {
  const evring_status status = [&] {
    const ReleasedGil released;
    return call();
  }();
  if (PyErr_Occurred() != nullptr) [[unlikely]] {
    throw nb::python_error();
  }
  return status;
}

}  // namespace evring::python
