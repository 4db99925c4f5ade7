// The streams that must be fast: PyTorch's and evring's own. The rest are in evring/_streams.py.
#include "python/binding/streams.hpp"

#include <nanobind/stl/tuple.h>

#include "python/binding/arguments.hpp"
#include "python/binding/errors.hpp"

namespace evring::python {
namespace {

constinit PythonFunction find_torch_calls("evring._streams", "torch_calls");
constinit PythonFunction adapt_stream("evring._streams", "adapt");
constinit PythonFunction find_host("evring._streams", "host");
constinit PythonFunction stream_for_record("evring._unnamed", "stream_for_record");
constinit PythonFunction current_stream("evring._unnamed", "current_stream");

// See TorchCalls in evring/_streams.py. The references are never given back.
struct Torch {
  evring_backend kind;
  PyTypeObject* stream_type;
  nb::handle current_device;
  nb::handle current_stream;
  std::int32_t (*get_current_stream)(std::int32_t device, void** stream);  // May be null.
  bool has_one_device;
};

std::optional<Torch> torch_with_gpu;
PyTypeObject* own_stream_type = nullptr;

// Names that are looked up on every call.
struct {
  nb::handle torch, cupy, jax, cuda_stream, device_index;
} interned;

bool is_imported(nb::handle name) {
  return PyDict_Contains(PyImport_GetModuleDict(), name.ptr()) == 1;
}

[[gnu::noinline]] void look_for_torch() {
  nb::object calls = is_imported(interned.torch) ? find_torch_calls() : nb::none();
  if (calls.is_none()) {
    return;
  }
  const auto [kind, type, device, stream, address, device_count] =
      nb::cast<std::tuple<nb::handle, nb::handle, nb::handle, nb::handle, std::uintptr_t, int>>(
          calls.release());
  torch_with_gpu = {backend_of(kind),
                    reinterpret_cast<PyTypeObject*>(type.ptr()),
                    device,
                    stream,
                    reinterpret_cast<decltype(Torch::get_current_stream)>(address),
                    device_count == 1};
}

const Torch* find_torch() {
  if (!torch_with_gpu) [[unlikely]] {
    look_for_torch();
  }
  return torch_with_gpu ? &*torch_with_gpu : nullptr;
}

Stream current_torch_stream(const Torch& torch) {
  // Naming the only device saves PyTorch a call to CUDA's runtime.
  const int asked = torch.has_one_device ? 0 : Stream::kCurrentDevice;
  void* found = nullptr;
  const bool is_found =
      torch.get_current_stream != nullptr && torch.get_current_stream(asked, &found) == 0;
  const auto pointer = reinterpret_cast<std::uintptr_t>(found);
  // With several GPUs, the thread's context does not say whose default stream this is: PyTorch
  // leaves another's current for as long as its own device has no context.
  if (is_found && (!Stream::is_default(pointer) ||
                   (torch.has_one_device && has_current_cuda_context()))) [[likely]] {
    return {torch.kind, pointer};
  }
  const nb::object device = run_python([&] { return torch.current_device(); });
  const auto ask = [&] { return torch.current_stream(device); };
  return {torch.kind, is_found ? pointer : nb::cast<std::uintptr_t>(run_python(ask)),
          nb::cast<int>(device)};
}

// Nothing if several libraries may have work, or if there is a GPU context but no known stream.
[[gnu::always_inline]] inline std::optional<Stream> only_current_stream() {
  if (const Torch* torch = find_torch()) {
    if (is_imported(interned.cupy) || is_imported(interned.jax)) {
      return std::nullopt;
    }
    return current_torch_stream(*torch);
  }
  if (evring_has_gpu_context()) {
    return std::nullopt;
  }
  return std::make_optional<Stream>(EVRING_BACKEND_HOST, 0);
}

Stream torch_stream(const Torch& torch, nb::handle stream) {
  const auto read = [&](nb::handle name) {
    return run_python([&] { return nb::getattr(stream, name); });
  };
  const auto pointer = nb::cast<std::uintptr_t>(read(interned.cuda_stream));
  return {torch.kind, pointer,
          Stream::is_default(pointer) ? nb::cast<int>(read(interned.device_index))
                                      : Stream::kCurrentDevice};
}

void construct_stream(Stream* self, const Kind& kind, std::uintptr_t pointer,
                      std::optional<int> device) {
  const evring_backend backend = backend_of(kind);
  if (backend == EVRING_BACKEND_HOST && (pointer != 0 || device)) {
    raise_invalid("the host's stream has no pointer and no device");
  }
  if (device && *device < 0) {
    raise_invalid("devices are numbered from 0");
  }
  new (self) Stream(backend, pointer, device.value_or(Stream::kCurrentDevice));
}

std::uintptr_t pointer_of(const Stream& stream) {
  return reinterpret_cast<std::uintptr_t>(stream.native().pointer);
}

nb::str repr_of_stream(const Stream& stream) {
  if (stream.is_host()) {
    return nb::str("evring.HOST");
  }
  return nb::str(stream.device() == Stream::kCurrentDevice ? "evring.Stream({!r}, {:#x})"
                                                           : "evring.Stream({!r}, {:#x}, {})")
      .format(name_of(stream.native().kind), pointer_of(stream), stream.device());
}

}  // namespace

std::optional<Stream> Stream::find(const StreamLike& given) {
  if (given.is_none()) {
    return only_current_stream();
  }
  return named_by(given);
}

Stream Stream::named_by(const StreamLike& given) {
  if (Py_IS_TYPE(given.ptr(), own_stream_type) && nb::inst_ready(given)) {
    return *nb::inst_ptr<Stream>(given);
  }
  const Torch* torch = find_torch();
  if (torch != nullptr && PyObject_TypeCheck(given.ptr(), torch->stream_type)) {
    return torch_stream(*torch, given);
  }
  return nb::cast<Stream>(adapt_stream(given));
}

Stream Stream::for_record(const StreamLike& given, const Arrays& after) {
  if (after.is_none()) [[likely]] {
    if (!given.is_none()) {
      return named_by(given);
    }
    if (const std::optional<Stream> current = only_current_stream()) [[likely]] {
      return *current;
    }
  }
  const nb::object named = given.is_none() ? nb::none() : nb::cast(named_by(given));
  return nb::cast<Stream>(stream_for_record(named, after));
}

Stream Stream::for_preparing(const StreamLike& given) {
  const std::optional<Stream> found = find(given);
  return found ? *found : nb::cast<Stream>(current_stream());
}

void Stream::after_fork() noexcept { torch_with_gpu.reset(); }

void Stream::raise_unusable() const {
  raise_invalid("the stream's device, " + std::string(name_of(native_.kind)) + ":" +
                std::to_string(device_) + ", cannot be used in this process");
}

void bind_streams(nb::module_& module) {
  interned = {PyUnicode_InternFromString("torch"), PyUnicode_InternFromString("cupy"),
              PyUnicode_InternFromString("jax"), PyUnicode_InternFromString("cuda_stream"),
              PyUnicode_InternFromString("device_index")};

  nb::class_<Stream>(module, "Stream", nb::is_final(),
                     "A raw cudaStream_t or hipStream_t with its kind, or the host.")
      .def("__init__", construct_stream, "kind"_a, "pointer"_a = 0, "device"_a = nb::none(),
           "`device` says whose default stream is meant; without it, the thread's current GPU's.")
      .def_prop_ro(
          "kind", [](const Stream& self) { return Kind(nb::str(name_of(self.native().kind))); },
          "'cuda', 'hip' or 'host'.")
      .def_prop_ro("pointer", pointer_of, "The vendor's stream.")
      .def(
          "__eq__",
          [](const Stream& self, nb::handle other) {
            return nb::isinstance<Stream>(other) && self == nb::cast<const Stream&>(other);
          },
          "other"_a.none())
      .def("__hash__", pointer_of)
      .def("__repr__", repr_of_stream)
      .def("__reduce__", [](const Stream& self) -> Reduction {
        if (!self.is_host()) {
          throw nb::type_error("a GPU's stream means nothing in another process");
        }
        return nb::make_tuple(find_host.get(), nb::tuple());
      });
  module.def(
      "stream_for_record",
      [](const StreamLike& stream) { return Stream::for_record(stream, Arrays(nb::none())); },
      "stream"_a.none(), "Return the stream on which record(stream) would record.");
  module.def(
      "torch_stream",
      [] {
        const std::optional<Stream> only = only_current_stream();
        return only && !only->is_host() ? only : std::nullopt;
      },
      "Return PyTorch's current stream, if no other library can have work on a GPU.");
  module.def("has_gpu_context", evring_has_gpu_context,
             "Return whether a record on the host could complete before this process's GPU work.");
  own_stream_type = reinterpret_cast<PyTypeObject*>(nb::type<Stream>().ptr());
}

}  // namespace evring::python
