// Functions of the whole process, and its hooks for fork and exit.
#include <array>
#include <climits>
#include <vector>

#include "python/binding/errors.hpp"
#include "python/binding/event.hpp"
#include "python/binding/exit_obligations.hpp"

namespace evring::python {
namespace {

void flush_records(Seconds timeout) {
  const std::int64_t timeout_ns = nanoseconds_of(timeout);
  check(without_gil([&] { return evring_flush(timeout_ns); }));
}

nb::object socket_path() {
  std::array<char, PATH_MAX> path{};
  check(evring_socket_path(path.data(), path.size()));
  return nb::steal(PyUnicode_DecodeFSDefault(path.data()));
}

nb::typed<nb::list, nb::str> list_events(const std::string& prefix) {
  using Names = std::vector<std::string>;
  Names names;
  const char* text = c_string_of(prefix, "prefix");
  const auto add = [](const char* name, void* to) { static_cast<Names*>(to)->emplace_back(name); };
  check(without_gil([&] { return evring_list_events(text, add, &names); }));
  nb::list list;
  for (const std::string& name : names) {
    list.append(str_of(name.c_str()));
  }
  return list;
}

std::int32_t count_devices(const Kind& kind) {
  const evring_backend backend = backend_of(kind);
  if (backend == EVRING_BACKEND_HOST) {
    raise_invalid("device_count() counts GPUs, so the kind must be 'cuda' or 'hip'");
  }
  std::int32_t count = 0;
  check(without_gil([&] { return evring_device_count(backend, &count); }));
  return count;
}

void synchronize_device(const DeviceLike& given) {
  const evring_device device = device_of(given);
  if (device.kind == EVRING_BACKEND_HOST) {
    raise_invalid("synchronize() needs a GPU, such as 0 or 'cuda:0'; the host has no queued work");
  }
  check(without_gil([&] { return evring_device_synchronize(device); }));
}

std::string handle_to_text(const HandleLike& given) {
  const evring_handle handle = handle_of(given);
  std::array<char, EVRING_HANDLE_TEXT_SIZE> text{};
  check(evring_handle_to_text(&handle, text.data()));
  return text.data();
}

void start_forked_child() {
  answer_signals_on(PyThread_get_thread_ident());
  Stream::after_fork();
  KeepAlive::after_fork_in_child();
  Importer::after_fork();
  forget_inherited_obligations();
}

void install_hooks() {
  const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
  answer_signals_on(nb::cast<unsigned long>(main_thread.attr("ident")));
  install_interrupt_check();
  nb::module_::import_("os").attr("register_at_fork")(
      "before"_a = nb::cpp_function(KeepAlive::before_fork),
      "after_in_child"_a = nb::cpp_function(start_forked_child));
}

}  // namespace

void bind_process(nb::module_& module) {
  install_hooks();
  module.def("version", evring_version, "Return the version of libevring.");
  module.def("flush", flush_records, "timeout"_a = nb::none(),
             R"(Block until this process's stream records have completed or failed.

A normal exit does so for up to 5 seconds.)");
  module.def(
      "attach", [] { check(without_gil(evring_attach)); },
      "Connect to the daemon now, starting it if need be, instead of at the first event.");
  module.def("list_events", list_events, "prefix"_a = "",
             "Return the names of the events that start with `prefix`, sorted.");
  module.def("socket_path", socket_path, nb::sig("def socket_path() -> str"),
             "Return the socket of the daemon that this process uses or would use.");
  module.def(
      "set_label",
      [](const std::string& label) { check(evring_set_label(c_string_of(label, "label"))); },
      "label"_a, "Name this process in other processes' errors and in tools: 'rank 3'.");
  module.def(
      "prepare",
      [](const StreamLike& stream) {
        check(Stream::for_preparing(stream).call_without_gil(evring_stream_prepare));
      },
      "stream"_a = nb::none(),
      R"(Load the kernels of timed records and status words now.

Loading them on first use blocks while any stream of the GPU waits.)");
  module.def("device_count", count_devices, "kind"_a = "cuda",
             "Count the usable GPUs of a kind. This initialises their driver, but no context.");
  module.def("synchronize", synchronize_device, "device"_a,
             "Block until a GPU has done all of this process's work.");
  module.def("handle_to_text", handle_to_text, "handle"_a,
             "Return a handle as the 128 hex digits that the command line and gRPC use.");
  module.def(
      "handle_from_text", [](const HandleLike& text) { return bytes_of(handle_of(text)); },
      "text"_a, "Return the bytes of a handle's text.");

  module.def(
      "prepare_exit",
      [](int status) {
        const ReleasedGil released;
        evring_prepare_exit(status);
      },
      "status"_a, "Do what exit() would, for a process that is about to call _exit().");
}

}  // namespace evring::python
