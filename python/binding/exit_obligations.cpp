#include "python/binding/exit_obligations.hpp"

#include <frameobject.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "python/binding/gil.hpp"

namespace evring::python {
namespace {

struct Obligation {
  std::function<void(bool is_failing)> end;
  bool is_orphan = false;
};

// The GIL guards these. The map is never destroyed, since daemon threads outlive static objects.
auto& obligations = *new std::unordered_map<const void*, Obligation>;
nb::handle target_frame;  // An owned reference, or null.
bool is_releasing_target_frame = false;

nb::object innermost_frame() { return nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame())); }

nb::object caller_of(nb::handle frame) {
  auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
  return nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
}

bool is_process_method(nb::handle frame, const char* name) noexcept {
  if (!frame.is_valid()) {
    return false;
  }
  PyCodeObject* code = PyFrame_GetCode(reinterpret_cast<PyFrameObject*>(frame.ptr()));
  const nb::object owned = nb::steal(reinterpret_cast<PyObject*>(code));
  const char* file = PyUnicode_CompareWithASCIIString(code->co_name, name) == 0
                         ? PyUnicode_AsUTF8(code->co_filename)
                         : nullptr;
  return file != nullptr && std::string_view(file).ends_with("multiprocessing/process.py");
}

// An application that embeds Python has no Python frame between its calls, and goes on running.
bool is_embedded() noexcept {
  int count = 0;
  wchar_t** words = nullptr;
  Py_GetArgcArgv(&count, &words);
  return count == 0;
}

void release_target_frame() {
  if (!target_frame.is_valid()) {
    return;
  }
  is_releasing_target_frame = true;
  run_python([] {
    std::exchange(target_frame, {}).dec_ref();
    if (std::ranges::any_of(obligations, [](const auto& each) { return !each.second.is_orphan; })) {
      PyGC_Collect();  // The variables may be in cycles.
    }
  });
  is_releasing_target_frame = false;
}

void end_obligations(bool is_failing, bool only_orphans) {
  for (auto each = obligations.begin(); each != obligations.end();) {
    const auto current = each++;
    if (!only_orphans || current->second.is_orphan) {
      obligations.extract(current).mapped().end(is_failing);
    }
  }
}

}  // namespace

void add_obligation(const void* owner, std::function<void(bool)> end) {
  obligations.try_emplace(owner, Obligation{std::move(end)});
}

void remove_obligation(const void* owner) noexcept { obligations.erase(owner); }

void orphan_obligation(const void* owner) noexcept {
  if (const auto found = obligations.find(owner); found != obligations.end()) {
    found->second.is_orphan = true;
  }
}

bool is_dropped_by_exit() noexcept {
  if (Py_IsInitialized() == 0) {
    return true;
  }
  if (!is_main_thread()) {
    return false;
  }
  // The frames that sys.exit() has left are freed where it is caught: outside all frames in a
  // program, and in _bootstrap() in a Process.
  const nb::error_scope pending_exception;
  const nb::object frame = innermost_frame();
  return is_releasing_target_frame ||
         (frame.is_valid() ? is_process_method(frame, "_bootstrap") : !is_embedded());
}

void hold_target_frame() noexcept {
  if (target_frame.is_valid() || !is_main_thread()) {
    return;
  }
  const nb::error_scope pending_exception;
  // _bootstrap() calls run(). Process.run() then calls the target; a subclass's run() is the
  // target.
  nb::object callee;
  for (nb::object frame = innermost_frame(); frame.is_valid();) {
    nb::object caller = caller_of(frame);
    if (is_process_method(caller, "_bootstrap")) {
      target_frame = (is_process_method(frame, "run") ? callee : frame).release();
      return;
    }
    callee = std::exchange(frame, std::move(caller));
  }
}

void forget_inherited_obligations() noexcept {
  std::exchange(target_frame, {}).dec_ref();  // It is still running, so this frees nothing.
  obligations.clear();
}

bool is_in_process_method(const char* name) noexcept {
  const nb::error_scope pending_exception;
  return is_process_method(innermost_frame(), name);
}

void bind_obligations(nb::module_& module) {
  module.def(
      "has_obligations", [] { return !obligations.empty(); },
      "Return whether this process has a producer role or an open promise.");
  module.def("end_obligations", end_obligations, "is_failing"_a, "only_orphans"_a = false,
             R"(End this process's producer roles and drop its promises.

The orphans are the roles whose events the exit has dropped already.)");
  module.def(
      "target_frame",
      [] { return target_frame.is_valid() ? nb::borrow(target_frame) : nb::none(); },
      "Return the frame of this Process's target, if it is held for a producer's sake.");
  module.def("release_target_frame", release_target_frame,
             "Free that frame's variables. Producers that go with them become orphans.");
}

}  // namespace evring::python
