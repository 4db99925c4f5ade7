#include "python/binding/slot.hpp"

#include <cstring>

namespace evring::python {
namespace {

// For the user's own notes. The rest of the room is for what put() says about its message.
constexpr std::size_t kLongestNote = 4096;

EVRING_ANNOTATED(Bytes, "bytes | bytearray | memoryview");

constinit PythonFunction stream_after_slot("evring._unnamed", "stream_after_slot");

void set_note(const Slot& self, nb::handle note, std::size_t longest) {
  const auto bytes = nb::steal<nb::bytes>(PyBytes_FromObject(note.ptr()));
  if (!bytes.is_valid()) {
    throw nb::python_error();
  }
  if (bytes.size() > longest) {
    raise_invalid("the note has " + std::to_string(bytes.size()) +
                  " bytes, and there is room for " + std::to_string(longest));
  }
  evring_slot& slot = self.get_to_write();
  std::memcpy(slot.note, bytes.data(), bytes.size());
  slot.note_size = static_cast<std::uint32_t>(bytes.size());
}

void shorten(const Slot& self, std::uint64_t size) {
  if (size > self.get_to_write().size) {
    raise_invalid("the message would have " + std::to_string(size) +
                  " bytes, and there is room for " + std::to_string(self.get().size));
  }
  self.get().size = size;
}

void copy(const Slot& self, std::uintptr_t to, std::uintptr_t from, std::size_t bytes, bool on_gpu,
          bool blocks) {
  const Stream stream = on_gpu ? self.terms().stream : Stream(EVRING_BACKEND_HOST, 0);
  check(stream.call_without_gil([&](evring_stream on) {
    return evring_stream_copy(on, reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes,
                              blocks);
  }));
}

// The buffer must be contiguous, and outlive the use of the result.
std::uintptr_t address_of(nb::handle buffer) {
  Py_buffer view;
  if (PyObject_GetBuffer(buffer.ptr(), &view, PyBUF_SIMPLE) != 0) {
    throw nb::python_error();
  }
  const auto address = reinterpret_cast<std::uintptr_t>(view.buf);
  PyBuffer_Release(&view);
  return address;
}

void use(evring_slot& slot, const Stream& stream) {
  check(stream.call_without_gil([&](evring_stream on) { return evring_slot_use(&slot, on); }));
}

}  // namespace

Slot::~Slot() {
  if (slot_ != nullptr) {
    evring_slot_release(slot_, terms_.stream.native());
  }
}

evring_slot& Slot::get() const {
  if (slot_ == nullptr) [[unlikely]] {
    raise_invalid("the slot has been given back");
  }
  return *slot_;
}

evring_slot& Slot::get_to_write() const {
  if (!terms_.is_for_writing) {
    raise_invalid("only its writer can change a message");
  }
  return get();
}

MemoryView Slot::view() const {
  const evring_slot& slot = get();
  return {slot.memory, slot.data, slot.size, slot.device, terms_.is_read_only};
}

// DLPack numbers streams as the vendors do, but None and CUDA's 1 are the null stream, and -1 is
// none.
void Slot::make_ready_for(nb::handle dlpack_stream) const {
  if (get().device.kind == EVRING_BACKEND_HOST) {
    return;
  }
  const auto plain = [](std::intptr_t pointer) { return pointer == 1 ? 0 : pointer; };
  const std::intptr_t asked =
      plain(dlpack_stream.is_none() ? 0 : nb::cast<std::intptr_t>(dlpack_stream));
  if (asked != -1 && !terms_.stream.is_host() &&
      asked != plain(reinterpret_cast<std::intptr_t>(terms_.stream.native().pointer))) {
    use(get(), {get().device.kind, static_cast<std::uintptr_t>(asked), get().device.ordinal});
  }
}

void Slot::move_to(const Stream& stream) {
  use(get(), stream);
  terms_.stream = stream;
  terms_.is_stream_fixed = true;
}

Stream Slot::last_stream() const {
  if (terms_.is_stream_fixed) {
    return terms_.stream;
  }
  if (const std::optional<Stream> current = Stream::find(StreamLike(nb::none()))) [[likely]] {
    return *current;
  }
  const evring_device device = get().device;
  const std::string gpu = std::string(name_of(device.kind)) + ":" + std::to_string(device.ordinal);
  return nb::cast<Stream>(
      stream_after_slot(device.kind == EVRING_BACKEND_HOST ? Text() : Text(gpu)));
}

void Slot::give_back(bool commits) {
  const Stream stream = last_stream();
  evring_slot* slot = commits ? &get_to_write() : &get();
  slot_ = nullptr;
  std::uint64_t made = sequence_;
  const evring_status status = stream.call_without_gil([&](evring_stream on) {
    return commits ? evring_slot_commit(slot, on, &made) : evring_slot_release(slot, on);
  });
  sequence_ = made;
  check(status);
}

void bind_slot(nb::module_& module) {
  bind_memory<Slot>(module, "Slot", nb::is_final(),
                    R"(One message in a channel's memory, for DLPack or memoryview().

The end of a `with` block gives it back, after the work that is then on the stream. That commits a
writer's message, unless an exception ends the block. Do not use its memory afterwards.)")
      .def_prop_ro("sequence", &Slot::sequence,
                   "The message's number, from 1. A writer's is 0 until it commits.")
      .def_prop_rw(
          "nbytes", [](const Slot& self) { return self.get().size; }, shorten,
          "The message's size. That is the whole slot's, unless its writer lowers it.")
      .def_prop_rw(
          "note", [](const Slot& self) { return nb::bytes(self.get().note, self.get().note_size); },
          [](const Slot& self, const Bytes& note) { set_note(self, note, kLongestNote); },
          "Up to 4,096 bytes that the host can read at once.")
      .def_prop_ro(
          "device",
          [](const Slot& self) {
            return nb::typed<nb::object, nb::any>(present(self.get().device));
          },
          "Its GPU, or None for the host.")
      .def(
          "commit", [](Slot& self) { self.give_back(true); },
          "Give a writer's slot back, with its message.")
      .def(
          "release", [](Slot& self) { self.give_back(false); },
          "Give the slot back. A writer's message is withdrawn.")
      .def("__enter__", [](nb::handle self) { return Self(nb::borrow(self)); })
      .def(
          "__exit__",
          [](Slot& self, nb::handle /*type*/, nb::handle error, nb::handle /*traceback*/) {
            if (self.is_held()) {
              self.give_back(self.terms().is_for_writing && error.is_none());
            }
          },
          nb::arg().none(), nb::arg().none(), nb::arg().none())
      .def(
          "_describe",
          [](const Slot& self, const nb::bytes& note, std::uint64_t size, bool is_for_host) {
            set_note(self, note, EVRING_NOTE_SIZE);
            shorten(self, size);
            self.get().flags = is_for_host ? EVRING_SLOT_FINISHED : 0;
          },
          "note"_a, "size"_a, "is_for_host"_a)
      .def("_copy", copy, "to"_a, "source"_a, "nbytes"_a, "on_gpu"_a, "blocks"_a)
      .def("_move_to", &Slot::move_to, "stream"_a)
      .def_prop_ro("_is_on_torch_stream",
                   [](const Slot& self) { return self.terms().is_on_torch_stream; });
  module.def("address_of", address_of, "buffer"_a, "Return where a contiguous buffer starts.");
  module.attr("NOTE_SIZE") = EVRING_NOTE_SIZE;
}

}  // namespace evring::python
