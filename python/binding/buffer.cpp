#include "python/binding/memory_view.hpp"
#include "python/binding/shared.hpp"
#include "python/binding/streams.hpp"

namespace evring::python {
namespace {

class Buffer {
 public:
  void open(const auto& call) { buffer_.reset(obtain<evring_buffer, evring_buffer_close>(call)); }
  void close(bool /*is_failing*/) noexcept { buffer_.reset(); }

  [[nodiscard]] evring_buffer* get() const {
    if (!buffer_) {
      absence.raise("buffer");
    }
    return buffer_.get();
  }

  [[nodiscard]] evring_buffer_info info() const {
    evring_buffer_info info{};
    info.size = sizeof info;
    check(evring_buffer_get_info(get(), &info));
    return info;
  }

  void* map(const Stream& stream) const {
    evring_buffer_retain(get());
    const OwnedBuffer held(get());
    void* address = nullptr;
    check(stream.call_without_gil(
        [&](evring_stream on) { return evring_buffer_map(held.get(), on, &address); }));
    return address;
  }

  [[nodiscard]] MemoryView view() const {
    void* address = map({EVRING_BACKEND_HOST, 0});
    const evring_buffer_info known = info();
    return {get(), address, known.bytes, known.device};
  }

  // A buffer has no work of its own for a stream to wait for.
  void make_ready_for(nb::handle /*dlpack_stream*/) const noexcept {}

  Absence absence;

 private:
  OwnedBuffer buffer_;
};

void create_buffer(Buffer& self, const nb::int_& nbytes, const DeviceLike& device,
                   const Text& name) {
  const evring_buffer_options options{sizeof options, 0, count_of(nbytes, "nbytes"),
                                      device_of(device), c_string_of(name, "name")};
  self.open([&](evring_buffer** made) { return evring_buffer_create(&options, made); });
}

}  // namespace

void bind_buffer(nb::module_& module) {
  auto type = bind_memory<Buffer>(module, "BufferBase", "The compiled half of evring.Buffer.");
  bind_sharing<evring_buffer_open, evring_buffer_import, evring_buffer_export>(type);
  type.def("_create", create_buffer, "nbytes"_a, "device"_a.none(), "name"_a.none())
      .def_prop_ro(
          "nbytes", [](const Buffer& self) { return self.info().bytes; }, "Its size.")
      .def_prop_ro(
          "device",
          [](const Buffer& self) {
            return nb::typed<nb::object, nb::any>(present(self.view().device));
          },
          "Its GPU, or None for the host.")
      .def(
          "prepare",
          [](const Buffer& self, const StreamLike& stream) {
            self.map(Stream::for_preparing(stream));
          },
          "stream"_a = nb::none(),
          "Let a GPU's stream use it: host memory is pinned, and another GPU's is opened to it.");
}

}  // namespace evring::python
