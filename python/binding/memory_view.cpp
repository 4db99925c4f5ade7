#include "python/binding/memory_view.hpp"

namespace evring::python {
namespace {

// DLPack's DLTensor, DLManagedTensor and DLManagedTensorVersioned.
struct Tensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t dimensions = 1;
  std::uint8_t type_code = 1;  // Unsigned.
  std::uint8_t bits = 8;
  std::uint16_t lanes = 1;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset = 0;
};

struct Unversioned {
  static constexpr const char* kName = "dltensor";

  Tensor tensor{};
  void* owner = nullptr;
  void (*deleter)(Unversioned*) = nullptr;
};

struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";

  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* owner = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;  // 1 is read-only.
  Tensor tensor{};
};

std::int32_t dlpack_type_of(evring_backend kind) noexcept {
  constexpr std::array kTypes = {1, 1, 2, 10};  // By evring_backend: CPU, CPU, CUDA and ROCm.
  return kTypes[kind % kTypes.size()];
}

template <class Managed>
nb::object capsule_of(const MemoryView& memory, Managed managed) {
  struct Export {
    Managed managed;
    std::int64_t size;
    std::int64_t stride;
    OwnedBuffer buffer;
  };
  evring_buffer_retain(memory.buffer);
  auto* made =
      new Export{managed, static_cast<std::int64_t>(memory.size), 1, OwnedBuffer(memory.buffer)};
  made->managed.tensor = {.data = memory.data,
                          .device_type = dlpack_type_of(memory.device.kind),
                          .device_id = memory.device.ordinal,
                          .shape = &made->size,
                          .strides = &made->stride};
  made->managed.owner = made;
  made->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->owner); };
  // A consumer renames the capsule, and then calls the deleter itself.
  return nb::steal(PyCapsule_New(&made->managed, Managed::kName, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, Managed::kName) != 0) {
      auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kName));
      unused->deleter(unused);
    }
  }));
}

}  // namespace

nb::object MemoryView::to_dlpack(DlpackVersion max_version) const {
  return max_version && max_version->first >= 1
             ? capsule_of(*this, Versioned{.flags = is_read_only ? 1U : 0U})
             : capsule_of(*this, Unversioned{});
}

void MemoryView::fill(Py_buffer* view, int flags) const {
  if (is_on_gpu()) {
    throw std::runtime_error("the memory is on a GPU; use DLPack, as with torch.from_dlpack()");
  }
  evring_buffer_retain(buffer);
  const nb::capsule owner(
      buffer, [](void* held) noexcept { evring_buffer_close(static_cast<evring_buffer*>(held)); });
  if (PyBuffer_FillInfo(view, owner.ptr(), data, static_cast<Py_ssize_t>(size),
                        is_read_only ? 1 : 0, flags) != 0) {
    throw nb::python_error();
  }
}

void require_no_copy(const MemoryView& memory, nb::handle device, std::optional<bool> copy) {
  if (copy.value_or(false) ||
      (!device.is_none() && device.not_equal(dlpack_device_of(memory.device)))) {
    throw nb::buffer_error("shared memory is exported as it is; copy the result");
  }
}

DlpackDevice dlpack_device_of(evring_device device) {
  return nb::make_tuple(dlpack_type_of(device.kind), device.ordinal);
}

nb::object present(evring_device device) {
  static constinit PythonFunction present_device("evring._devices", "present");
  return device.kind == EVRING_BACKEND_HOST ? nb::none()
                                            : present_device(name_of(device.kind), device.ordinal);
}

}  // namespace evring::python
