#include "base/interruption.hpp"
#include "base/text.hpp"
#include "client/api/boundary.hpp"
#include "client/wait/flush.hpp"
#include "client/wait/nvtx.hpp"

using namespace evring;
using namespace evring::client;

const char* evring_version() { return EVRING_VERSION_TEXT; }

evring_status evring_attach() {
  return as_status([] { sessions().home(); });
}

evring_status evring_socket_path(char* path, size_t size) {
  return as_status([&] {
    const std::string& socket = sessions().daemon().socket();
    if (size <= socket.size()) {
      base::fail(base::Code::kInvalidArgument, "the socket's path needs ", socket.size() + 1,
                 " bytes");
    }
    std::memcpy(&required(path, "place for the path"), socket.c_str(), socket.size() + 1);
  });
}

evring_status evring_set_label(const char* label) {
  return as_status([&] {
    base::require_plain("label", &required(label, "label"), EVRING_LABEL_SIZE - 1);
    sessions().set_label(label);
  });
}

evring_status evring_flush(int64_t timeout_ns) {
  return as_status([&] {
    const base::Nanos timeout = duration_of(timeout_ns, "timeout");
    const NvtxRange range("evring flush");
    if (!flush(sessions().all(), base::Deadline::after(timeout))) {
      base::fail(base::Code::kTimeout, "a stream record of this process is still pending after ",
                 base::seconds_text(timeout));
    }
  });
}

void evring_prepare_exit(int status) { Process::prepare_exit(status); }

evring_interrupt_check evring_set_interrupt_check(evring_interrupt_check check) {
  return base::Interruption::set_check(check);
}

bool evring_has_gpu_context() {
  bool has_context = true;  // If in doubt, no host record.
  as_status([&] { has_context = Process::current().context_probe.finds_any(); });
  return has_context;
}

evring_status evring_device_count(evring_backend kind, int32_t* count) {
  return as_status([&] {
    std::int32_t& result = required(count, "place for the count");
    try {
      result = static_cast<std::int32_t>(streams().driver(kind).devices().size());
    } catch (const base::Error& error) {
      if (error.code() != base::Code::kUnsupported) {
        throw;
      }
      result = 0;
    }
  });
}

evring_status evring_device_synchronize(evring_device device) {
  return as_status([&] {
    gpu::Driver& driver = streams().driver(device.kind);
    const NvtxRange range("evring device synchronize");
    driver.synchronize(*device_of(device));
  });
}

evring_status evring_stream_prepare(evring_stream stream) {
  return as_status([&] {
    if (stream.kind != EVRING_BACKEND_HOST) {
      streams().driver(stream.kind).context_of(stream.pointer).prepare();
    }
  });
}

evring_status evring_handle_to_text(const evring_handle* handle,
                                    char text[EVRING_HANDLE_TEXT_SIZE]) {
  return as_status([&] {
    const std::string hex =
        base::to_hex(std::as_bytes(std::span(required(handle, "handle").bytes)));
    std::memcpy(&required(text, "place for the text"), hex.c_str(), hex.size() + 1);
  });
}

evring_status evring_handle_from_text(const char* text, evring_handle* handle) {
  return as_status([&] { store(handle, shm::decode_text(&required(text, "text"))); });
}
