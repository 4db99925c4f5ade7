#include "python/binding/errors.hpp"

#include <cstring>

namespace evring::python {
namespace {

constinit PythonFunction make_error("evring._errors", "make");
constinit PythonFunction make_broken("evring._errors", "make_broken");

[[noreturn]] void raise_object(const nb::object& error) {
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

}  // namespace

nb::str str_of(const char* text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "replace");
  if (decoded == nullptr) {
    throw nb::python_error();
  }
  return nb::steal<nb::str>(decoded);
}

void raise_last_error(evring_event* event) {
  // Copied first, since any Python code that runs may replace the last error.
  const evring_error last = *evring_last_error();
  const char* kind = evring_status_name(last.status);
  const nb::str message = str_of(last.message);
  if (!is_break(last.status)) {
    raise_object(make_error(kind, message));
  }
  const nb::str reason = str_of(last.reason);
  const nb::str command = str_of(last.culprit.command);
  const nb::str label = str_of(last.culprit.label);
  const nb::str host = str_of(last.culprit_host);
  const nb::object fence =
      event != nullptr ? make_fence_object({event, last.sequence}) : nb::none();
  raise_object(make_broken(kind, message, fence, last.sequence, reason, last.culprit.pid, command,
                           label, host));
}

void raise_error(evring_status status, const std::string& message) {
  raise_object(make_error(evring_status_name(status), str_of(message.c_str())));
}

void raise_invalid(const std::string& message) { raise_error(EVRING_INVALID_ARGUMENT, message); }

void raise_wrong_type(const char* expected, nb::handle given) {
  PyErr_Format(PyExc_TypeError, "expected %s, not %s", expected, Py_TYPE(given.ptr())->tp_name);
  throw nb::python_error();
}

}  // namespace evring::python
