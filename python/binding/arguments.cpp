#include "python/binding/arguments.hpp"

#include <nanobind/stl/tuple.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "python/binding/errors.hpp"

namespace evring::python {
namespace {

constinit PythonFunction parse_device("evring._devices", "parse");

// Maps what Python calls a device to the bits of its evring_device.
nb::handle parsed_devices() {
  static const nb::handle dict = nb::dict().release();
  return dict;
}

evring_device parse_and_remember(nb::handle given) {
  const auto [kind, ordinal, is_fixed] =
      nb::cast<std::tuple<nb::object, std::int32_t, bool>>(parse_device(given));
  const evring_device device{backend_of(kind), ordinal};
  if (is_fixed) {
    const nb::int_ bits(std::bit_cast<std::uint64_t>(device));
    if (run_python(
            [&] { return PyDict_SetItem(parsed_devices().ptr(), given.ptr(), bits.ptr()); }) != 0) {
      throw nb::python_error();
    }
  }
  return device;
}

std::string repr_of(nb::handle value) {
  return run_python([&] { return nb::repr(value); }).c_str();
}

bool is_word(nb::handle value, const char* word) noexcept {
  return PyUnicode_Check(value.ptr()) != 0 &&
         PyUnicode_CompareWithASCIIString(value.ptr(), word) == 0;
}

evring_handle handle_in(const nb::bytes& bytes) {
  evring_handle handle;
  if (bytes.size() != sizeof handle.bytes) [[unlikely]] {
    evring_event* never = nullptr;  // The library refuses it, with its own message.
    check(evring_event_import(bytes.data(), bytes.size(), nullptr, &never));
  }
  std::memcpy(handle.bytes, bytes.data(), sizeof handle.bytes);
  return handle;
}

}  // namespace

bool is_set(const Flag& flag) {
  if (PyBool_Check(flag.ptr()) != 0) [[likely]] {
    return flag.ptr() == Py_True;
  }
  if (PyNumber_Check(flag.ptr()) == 0) {
    raise_wrong_type("True or False", flag);
  }
  return static_cast<bool>(run_python([&] { return nb::bool_(flag); }));
}

std::int64_t nanoseconds_of(Seconds seconds, const char* name) {
  if (!seconds) {
    return EVRING_FOREVER;
  }
  if (!(*seconds >= 0)) {
    raise_invalid(std::string("the ") + name + " must be 0 or more seconds, or None for ever");
  }
  const double ns = std::ceil(*seconds * 1e9);
  return ns < static_cast<double>(EVRING_FOREVER) ? static_cast<std::int64_t>(ns) : EVRING_FOREVER;
}

std::uint64_t expected_of(Sequence sequence) {
  if (sequence && *sequence < 1) {
    raise_invalid("records are numbered from 1, so none gets " + std::to_string(*sequence));
  }
  return sequence.value_or(0);
}

const char* c_string_of(const Text& text, const char* name) {
  return text ? c_string_of(*text, name) : nullptr;
}

const char* c_string_of(const std::string& text, const char* name) {
  if (text.find('\0') != std::string::npos) {
    raise_invalid(std::string("the ") + name + " has a null character in it");
  }
  return text.c_str();
}

evring_backend backend_of(nb::handle kind) {
  for (const evring_backend each : {EVRING_BACKEND_CUDA, EVRING_BACKEND_HIP, EVRING_BACKEND_HOST}) {
    if (is_word(kind, name_of(each))) {
      return each;
    }
  }
  raise_invalid(std::string("the kind must be 'cuda', 'hip' or 'host', not ") + repr_of(kind));
}

const char* name_of(evring_backend kind) noexcept {
  if (kind == EVRING_BACKEND_CUDA) {
    return "cuda";
  }
  return kind == EVRING_BACKEND_HIP ? "hip" : "host";
}

evring_device device_of(const DeviceLike& device) {
  if (device.is_none()) {
    return {EVRING_BACKEND_NONE, 0};
  }
  PyObject* known =
      run_python([&] { return PyDict_GetItemWithError(parsed_devices().ptr(), device.ptr()); });
  if (known != nullptr) [[likely]] {
    return std::bit_cast<evring_device>(PyLong_AsUnsignedLongLong(known));
  }
  PyErr_Clear();  // It may be unhashable.
  return parse_and_remember(device);
}

evring_wait_policy policy_of(const WaitPolicy& policy, bool blocking) {
  if (policy.is_none()) {
    return blocking ? EVRING_WAIT_BLOCKING : EVRING_WAIT_DEFAULT;
  }
  if (is_word(policy, "blocking")) {
    return EVRING_WAIT_BLOCKING;
  }
  if (blocking) {
    raise_invalid("blocking=True contradicts the wait_policy");
  }
  if (is_word(policy, "adaptive")) {
    return EVRING_WAIT_ADAPTIVE;
  }
  if (is_word(policy, "spin")) {
    return EVRING_WAIT_SPIN;
  }
  raise_invalid(std::string("the wait_policy must be 'adaptive', 'blocking' or 'spin', not ") +
                repr_of(policy));
}

evring_handle handle_of(const HandleLike& handle) {
  if (nb::isinstance<nb::bytes>(handle)) [[likely]] {
    return handle_in(nb::borrow<nb::bytes>(handle));
  }
  if (PyObject_CheckBuffer(handle.ptr()) != 0) {
    return handle_in(run_python([&] { return nb::bytes(nb::handle(handle)); }));
  }
  std::string text;
  if (!nb::try_cast(handle, text)) {
    raise_wrong_type("a handle, as bytes or text", handle);
  }
  evring_handle parsed;
  check(evring_handle_from_text(c_string_of(text, "handle"), &parsed));
  return parsed;
}

}  // namespace evring::python
