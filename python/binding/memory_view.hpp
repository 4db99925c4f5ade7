// Shows a buffer's memory to other libraries, through DLPack and the buffer protocol.
#pragma once

#include <nanobind/stl/pair.h>

#include <array>
#include <cstdint>
#include <evring/event.hpp>
#include <memory>

#include "python/binding/arguments.hpp"
#include "python/binding/errors.hpp"

namespace evring::python {

using OwnedBuffer = std::unique_ptr<evring_buffer, detail::Deleter<evring_buffer_close>>;
using DlpackDevice = nb::typed<nb::tuple, int, int>;
using DlpackVersion = std::optional<std::pair<int, int>>;

// Bytes of a buffer. Whatever it is exported to keeps the buffer mapped.
struct MemoryView {
  evring_buffer* buffer;
  void* data;
  std::uint64_t size;
  evring_device device;
  bool is_read_only = false;

  [[nodiscard]] bool is_on_gpu() const noexcept { return device.kind != EVRING_BACKEND_HOST; }
  [[nodiscard]] nb::object to_dlpack(DlpackVersion max_version) const;
  void fill(Py_buffer* view, int flags) const;
};

// Raises BufferError for a request that only a copy could meet.
void require_no_copy(const MemoryView& memory, nb::handle device, std::optional<bool> copy);

DlpackDevice dlpack_device_of(evring_device device);

// What a `device` property returns: None for the host.
nb::object present(evring_device device);

// For a class with `MemoryView view()`, and `void make_ready_for(nb::handle dlpack_stream)`.
template <class T>
nb::class_<T> bind_memory(nb::module_& module, const char* name, const auto&... extra) {
  static constexpr getbufferproc kGetBuffer = [](PyObject* self, Py_buffer* view, int flags) {
    view->obj = nullptr;
    try {
      nb::cast<T&>(nb::handle(self)).view().fill(view, flags);
      return 0;
    } catch (nb::python_error& error) {
      error.restore();
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_BufferError, error.what());
    }
    return -1;
  };
  static const std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(kGetBuffer)}, {0, nullptr}}};
  return nb::class_<T>(module, name, nb::type_slots(slots.data()), extra...)
      .def(
          "__dlpack__",
          [](T& self, nb::handle stream, DlpackVersion max_version, nb::handle device,
             std::optional<bool> copy) {
            const MemoryView memory = self.view();
            require_no_copy(memory, device, copy);
            self.make_ready_for(stream);
            return memory.to_dlpack(max_version);
          },
          nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
          "dl_device"_a = nb::none(), "copy"_a = nb::none(),
          "Export the memory as one dimension of uint8.")
      .def("__dlpack_device__", [](T& self) { return dlpack_device_of(self.view().device); })
      .def_prop_ro(
          "address", [](T& self) { return reinterpret_cast<std::uintptr_t>(self.view().data); },
          "Where the memory starts, on its device.");
}

}  // namespace evring::python
