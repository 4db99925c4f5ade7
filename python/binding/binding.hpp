// What every file of the extension module evring._native starts from.
#pragma once

#include <evring/evring.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <utility>

#include "python/binding/run_python.hpp"

namespace evring::python {

namespace nb = nanobind;
using namespace nb::literals;

// A function of the package's Python half, looked up on first use. The GIL guards it: the lock of
// a static local could deadlock with the GIL.
class PythonFunction {
 public:
  constexpr PythonFunction(const char* module, const char* name) noexcept
      : module_(module), name_(name) {}

  nb::handle get() {
    if (function_ == nullptr) [[unlikely]] {
      const nb::object module = run_python([&] { return nb::module_::import_(module_); });
      function_ = nb::getattr(module, name_).release().ptr();
    }
    return function_;
  }

  template <class... Arguments>
  nb::object operator()(Arguments&&... arguments) {
    return run_python([&] { return get()(std::forward<Arguments>(arguments)...); });
  }

 private:
  const char* module_;
  const char* name_;
  PyObject* function_ = nullptr;
};

// Call before making or opening an event. From a process's first event on, evring/_tensors.py
// protects the CUDA tensors that it shares. Merely importing the package changes nothing.
inline void start_protecting_tensors() {
  static constinit PythonFunction protect_tensors("evring._tensors", "protect");
  static bool has_started = false;
  if (!has_started) [[unlikely]] {
    protect_tensors();
    has_started = true;
  }
}

// Declares an argument type that accepts any object, but shows as `annotation` in signatures and
// stubs. The function checks the object itself, and so gives a better error than nanobind could.
// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define EVRING_ANNOTATED(Type, annotation)                                     \
  struct Type : nb::object {                                                   \
    using object::object;                                                      \
    explicit Type(nb::object value) noexcept : nb::object(std::move(value)) {} \
    static constexpr auto Name = nb::detail::const_name(annotation);           \
    static bool check_(nb::handle /*value*/) noexcept { return true; }         \
  }
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

// nanobind has static methods only, which neither pickle nor know their subclass.
void def_class_method(nb::handle type, const char* name, auto function, const auto&... extra) {
  const nb::object unbound = nb::cpp_function(function, nb::name(name), "cls"_a, extra...);
  nb::setattr(type, name, nb::steal(PyClassMethod_New(unbound.ptr())));
}

// Each adds one file's classes and functions to the module.
void bind_streams(nb::module_& module);
void bind_fence(nb::module_& module);
void bind_promise(nb::module_& module);
void bind_event(nb::module_& module);
void bind_batches(nb::module_& module);
void bind_pool(nb::module_& module);
void bind_poller(nb::module_& module);
void bind_buffer(nb::module_& module);
void bind_slot(nb::module_& module);
void bind_channel(nb::module_& module);
void bind_obligations(nb::module_& module);
void bind_process(nb::module_& module);

}  // namespace evring::python
