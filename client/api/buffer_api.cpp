#include <evring/layers.h>

#include <bit>

#include "base/text.hpp"
#include "client/api/boundary.hpp"
#include "client/event/buffer.hpp"
#include "client/event/gpu_stream.hpp"

using namespace evring;
using namespace evring::client;

namespace {

// evring_buffer is never defined: it is a Buffer under another name.
Buffer& buffer_of(evring_buffer* buffer) {
  return required(reinterpret_cast<Buffer*>(buffer), "buffer");
}

evring_status give(evring_buffer** place, const auto& make) {
  return as_status([&] {
    evring_buffer*& result = required(place, "place for the result");
    result = reinterpret_cast<evring_buffer*>(make().release());
  });
}

const char* noun_for(std::uint32_t flags) noexcept {
  if ((flags & shm::kHasMemory) == 0) {
    return "an event";
  }
  return (flags & shm::kIsChannel) != 0 ? "a channel" : "a buffer";
}

Buffer::Owned create_anchored(std::uint32_t kind, const Buffer::NewPart& part) {
  return Buffer::create(Event::create(sessions(), {.open = {}, .flags = kind})->share(), part);
}

Buffer::Owned open_anchored(std::uint32_t kind, const Event::Owned& anchor) {
  if (!anchor->has_flag(kind)) {
    base::fail(base::Code::kInvalidArgument, "that is ", noun_for(anchor->handle().event_flags),
               ", not ", noun_for(kind));
  }
  if (!anchor->is_live()) {
    base::fail(base::Code::kExpired, "the memory is gone: all its holders have closed it or died");
  }
  return Buffer::open(anchor->share(), 0, 0);
}

Buffer::Owned open_named(std::uint32_t kind, const char* name, std::int64_t timeout_ns) {
  base::require_name("name", &required(name, "name"), EVRING_NAME_SIZE - 1);
  return open_anchored(kind, Event::open(sessions(), name, duration_of(timeout_ns, "timeout"), {}));
}

void set_name(Buffer& buffer, const char* name) {
  base::require_name("name", name, EVRING_NAME_SIZE - 1);
  Event& anchor = *buffer.anchor();
  sessions().bind_name(*anchor.require_live().session, name, anchor.handle());
}

}  // namespace

evring_status evring_buffer_create(const evring_buffer_options* options, evring_buffer** buffer) {
  return give(buffer, [&] {
    const evring_buffer_options given = read_options(options, EVRING_BUFFER_OPTIONS_INIT, 0);
    Buffer::Owned made =
        create_anchored(shm::kIsBuffer, {.bytes = given.bytes, .device = device_of(given.device)});
    if (given.name != nullptr) {
      set_name(*made, given.name);
    }
    return made;
  });
}

evring_status evring_buffer_open(const char* name, int64_t timeout_ns, evring_buffer** buffer) {
  return give(buffer, [&] { return open_named(shm::kIsBuffer, name, timeout_ns); });
}

evring_status evring_buffer_import(const void* handle, size_t size, evring_buffer** buffer) {
  return give(buffer, [&] {
    return open_anchored(shm::kIsBuffer, import_event(handle_of(handle, size), {}));
  });
}

evring_status evring_buffer_export(evring_buffer* buffer, evring_handle* handle) {
  return as_status([&] { store(handle, buffer_of(buffer).anchor()->handle()); });
}

void evring_buffer_retain(evring_buffer* buffer) {
  if (buffer != nullptr) {
    reinterpret_cast<Buffer*>(buffer)->retain();
  }
}

void evring_buffer_close(evring_buffer* buffer) {
  if (buffer != nullptr) {
    reinterpret_cast<Buffer*>(buffer)->release();
  }
}

evring_status evring_buffer_map(evring_buffer* buffer, evring_stream stream, void** address) {
  return as_status(
      [&] { required(address, "place for the address") = buffer_of(buffer).map(stream); });
}

evring_status evring_buffer_get_info(evring_buffer* buffer, evring_buffer_info* info) {
  return as_status([&] {
    Buffer& self = buffer_of(buffer);
    const shm::MemoryPart& part = self.part();
    evring_buffer_info known{};
    known.bytes = part.bytes;
    known.device = part.is_on_gpu() ? evring_device{static_cast<evring_backend>(part.device.kind),
                                                    ordinal_of(part.device)}
                                    : evring_device{EVRING_BACKEND_HOST, 0};
    std::memcpy(known.device_uuid, part.device.uuid.data(), sizeof known.device_uuid);
    evring_event_info anchor{};
    self.anchor()->describe(anchor);
    std::memcpy(known.name, anchor.name, sizeof known.name);
    write_info(known, required(info, "info"));
  });
}

evring_status evring_stream_copy(evring_stream stream, void* to, const void* from, size_t bytes,
                                 bool blocks) {
  return as_status([&] {
    if (bytes == 0) {
      return;
    }
    required(static_cast<std::byte*>(to), "target");
    required(static_cast<const std::byte*>(from), "source");
    if (stream.kind == EVRING_BACKEND_HOST) {
      std::memcpy(to, from, bytes);
    } else {
      GpuStream(streams(), stream).context().copy(stream.pointer, to, from, bytes, blocks);
    }
  });
}

// ---- For channel/ -------------------------------------------------------------------------------

evring_status evring_control_create(uint64_t bytes, evring_buffer** control) {
  return give(control, [&] {
    return create_anchored(shm::kIsChannel, {.bytes = bytes, .is_sparse = true});
  });
}

evring_status evring_control_set_name(evring_buffer* control, const char* name) {
  return as_status([&] { set_name(buffer_of(control), name); });
}

evring_status evring_control_open(const char* name, int64_t timeout_ns, evring_buffer** control) {
  return give(control, [&] { return open_named(shm::kIsChannel, name, timeout_ns); });
}

evring_status evring_control_import(const void* handle, size_t size, evring_buffer** control) {
  return give(control, [&] {
    return open_anchored(shm::kIsChannel, import_event(handle_of(handle, size), {}));
  });
}

evring_event* evring_control_anchor(evring_buffer* control) {
  return to_c(buffer_of(control).anchor().get());
}

evring_status evring_part_create(evring_buffer* control, uint32_t index, uint64_t version,
                                 uint64_t bytes, evring_device device, evring_buffer** part) {
  return give(part, [&] {
    return Buffer::create(buffer_of(control).anchor(), {index, version, bytes, device_of(device)});
  });
}

evring_status evring_part_open(evring_buffer* control, uint32_t index, uint64_t version,
                               evring_buffer** part) {
  return give(part, [&] { return Buffer::open(buffer_of(control).anchor(), index, version); });
}

evring_status evring_device_with_uuid(evring_backend kind, const unsigned char uuid[16],
                                      evring_device* device) {
  return as_status([&] {
    shm::DeviceId id{kind, {}};
    std::memcpy(id.uuid.data(), uuid, sizeof id.uuid);
    *device = {kind, device_with(id).ordinal};
  });
}
