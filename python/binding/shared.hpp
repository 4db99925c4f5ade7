// What the compiled halves of Buffer and Channel have in common. evring/_channels.py has the rest.
#pragma once

#include "python/binding/arguments.hpp"
#include "python/binding/errors.hpp"
#include "python/binding/gil.hpp"

namespace evring::python {

// Gets a buffer or a channel from `call(Native**)`, which may wait for the daemon.
template <class Native, auto kClose>
Native* obtain(const auto& call) {
  start_protecting_tensors();
  Native* made = nullptr;
  try {
    check(without_gil([&] { return call(&made); }));
  } catch (const std::exception&) {
    kClose(made);  // A signal's handler may have raised after the call had succeeded.
    throw;
  }
  return made;
}

// Why an object cannot be used: it is closed, or could not be unpickled.
class Absence {
 public:
  void set_error(nb::object error) noexcept { error_ = std::move(error); }

  [[noreturn]] void raise(const char* noun) const {
    if (!error_.is_valid()) {
      raise_invalid(std::string("the ") + noun + " is closed");
    }
    const nb::object copy = nb::module_::import_("copy").attr("copy")(error_);
    PyErr_SetObject(copy.type().ptr(), copy.ptr());
    throw nb::python_error();
  }

 private:
  nb::object error_;
};

// For a class with `open(call)`, `close(is_failing)`, `absence`, `get()` and `info()`.
template <auto kOpen, auto kImport, auto kExport, class T>
void bind_sharing(nb::class_<T>& type) {
  type.def(nb::init<>())
      .def(
          "_open",
          [](T& self, const std::string& name, Seconds timeout) {
            const char* text = c_string_of(name, "name");
            const std::int64_t limit = nanoseconds_of(timeout);
            self.open([&](auto** made) { return kOpen(text, limit, made); });
          },
          "name"_a, "timeout"_a.none())
      .def(
          "_import",
          [](T& self, const HandleLike& given) {
            const evring_handle handle = handle_of(given);
            self.open([&](auto** made) { return kImport(&handle, sizeof handle, made); });
          },
          "handle"_a.none())
      .def(
          "_fail", [](T& self, nb::object error) { self.absence.set_error(std::move(error)); },
          "error"_a)
      .def("_close", &T::close, "is_failing"_a)
      .def(
          "ipc_handle",
          [](T& self) {
            evring_handle handle;
            check(kExport(self.get(), &handle));
            return bytes_of(handle);
          },
          "Return 64 bytes that name it to another process.")
      .def_prop_ro(
          "name",
          [](T& self) {
            const auto info = self.info();
            return info.name[0] != '\0' ? Text(info.name) : std::nullopt;
          },
          "Its name, if it has one.");
}

inline std::uint64_t count_of(const nb::int_& given, const char* name) {
  std::uint64_t count = 0;
  if (!nb::try_cast(given, count)) {
    raise_invalid(std::string(name) + " is " + nb::repr(given).c_str() + ", which is out of range");
  }
  return count;
}

}  // namespace evring::python
