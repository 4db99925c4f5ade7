// Buffers and channels.
#pragma once

#include <evring/evring.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <evring/error.hpp>
#include <evring/event.hpp>
#include <evring/types.hpp>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace evring {

// The fields of these three are described at their twins in <evring/evring.h>.
struct BufferOptions {
  Device device{};
  std::optional<std::string> name{};
};

struct ChannelOptions {
  std::uint32_t slots = 4;
  std::uint64_t slot_bytes = 1 << 20;
  Device device{};
  evring_channel_mode mode = EVRING_CHANNEL_QUEUE;
  std::optional<std::string> name{};
};

struct SlotOptions {
  Duration timeout = kForever;
  bool finished = false;
};

using BufferInfo = evring_buffer_info;
using ChannelInfo = evring_channel_info;

class Buffer {
 public:
  explicit Buffer(std::uint64_t bytes, const BufferOptions& options = {}) {
    const evring_buffer_options native{sizeof native, 0, bytes, options.device,
                                       detail::c_text_or_null(options.name)};
    evring_buffer* buffer = nullptr;
    detail::check(evring_buffer_create(&native, &buffer));
    buffer_.reset(buffer);
  }

  // Waits up to `timeout` for the name to appear.
  static Buffer open(const std::string& name, Duration timeout = std::chrono::seconds(0)) {
    Buffer opened;
    evring_buffer* buffer = nullptr;
    detail::check(evring_buffer_open(detail::c_text(name), timeout.ns(), &buffer));
    opened.buffer_.reset(buffer);
    return opened;
  }

  static Buffer from_ipc_handle(const Handle& handle) {
    Buffer opened;
    evring_buffer* buffer = nullptr;
    detail::check(evring_buffer_import(&handle.native, sizeof handle.native, &buffer));
    opened.buffer_.reset(buffer);
    return opened;
  }

  // On the buffer's device. Name each GPU stream that is to use it: see evring_buffer_map().
  [[nodiscard]] void* data(Stream stream = kHost) const {
    void* address = nullptr;
    detail::check(evring_buffer_map(native(), stream.native(), &address));
    return address;
  }

  [[nodiscard]] BufferInfo info() const {
    BufferInfo info{};
    info.size = sizeof info;
    detail::check(evring_buffer_get_info(native(), &info));
    return info;
  }

  [[nodiscard]] Handle ipc_handle() const {
    Handle handle;
    detail::check(evring_buffer_export(native(), &handle.native));
    return handle;
  }

  void close() noexcept { buffer_.reset(); }
  [[nodiscard]] evring_buffer* native() const noexcept { return buffer_.get(); }

 private:
  Buffer() = default;

  std::unique_ptr<evring_buffer, detail::Deleter<evring_buffer_close>> buffer_;
};

// A message that is being read or written. Destroying it gives the slot back, after the work that
// is on its stream. A message that has not been committed by then is withdrawn.
class Slot {
 public:
  Slot(evring_slot* owned, Stream stream) noexcept : slot_(owned, Releaser{stream.native()}) {}

  // On the channel's device.
  [[nodiscard]] void* data() const { return held().data; }
  [[nodiscard]] std::uint64_t size() const { return held().size; }
  [[nodiscard]] std::uint64_t sequence() const { return held().sequence; }
  [[nodiscard]] std::string_view note() const {
    return {static_cast<const char*>(held().note), held().note_size};
  }

  // For a writer. The message fills its slot unless it is given a size.
  void set_size(std::uint64_t size) { held().size = size; }
  void set_note(std::string_view note) {
    if (note.size() > EVRING_NOTE_SIZE) {
      detail::refuse("the note is longer than EVRING_NOTE_SIZE");
    }
    std::ranges::copy(note, static_cast<char*>(held().note));
    held().note_size = static_cast<std::uint32_t>(note.size());
  }

  // Returns the message's sequence.
  std::uint64_t commit() {
    std::uint64_t sequence = 0;
    detail::check(evring_slot_commit(slot_.release(), slot_.get_deleter().stream, &sequence));
    return sequence;
  }

  void release() {
    detail::check(evring_slot_release(slot_.release(), slot_.get_deleter().stream));
  }

 private:
  struct Releaser {
    void operator()(evring_slot* slot) const noexcept { evring_slot_release(slot, stream); }
    evring_stream stream;
  };

  [[nodiscard]] evring_slot& held() const {
    if (!slot_) {
      detail::refuse("the slot has been committed, released or moved from");
    }
    return *slot_;
  }

  std::unique_ptr<evring_slot, Releaser> slot_;
};

// If an exception destroys it, its writer and its reader count as lost, and not as closed.
class Channel {
 public:
  explicit Channel(const ChannelOptions& options = {}) {
    const evring_channel_options native{sizeof native,
                                        0,
                                        options.mode,
                                        options.slots,
                                        options.slot_bytes,
                                        options.device,
                                        detail::c_text_or_null(options.name)};
    evring_channel* channel = nullptr;
    detail::check(evring_channel_create(&native, &channel));
    channel_.reset(channel);
  }

  // Waits up to `timeout` for the name to appear.
  static Channel open(const std::string& name, Duration timeout = std::chrono::seconds(0)) {
    evring_channel* channel = nullptr;
    detail::check(evring_channel_open(detail::c_text(name), timeout.ns(), &channel));
    return {channel, Adopting()};
  }

  static Channel from_ipc_handle(const Handle& handle) {
    evring_channel* channel = nullptr;
    detail::check(evring_channel_import(&handle.native, sizeof handle.native, &channel));
    return {channel, Adopting()};
  }

  // `stream` is where the caller will work on the slot.
  [[nodiscard]] Slot write(Stream stream, const SlotOptions& options = {}) {
    return take(evring_channel_write, stream, options);
  }
  [[nodiscard]] Slot read(Stream stream, const SlotOptions& options = {}) {
    return take(evring_channel_read, stream, options);
  }

  void expect_producer(std::int32_t pid) const {
    detail::check(evring_channel_expect_producer(native(), pid));
  }

  [[nodiscard]] ChannelInfo info() const {
    ChannelInfo info{};
    info.size = sizeof info;
    detail::check(evring_channel_get_info(native(), &info));
    return info;
  }

  [[nodiscard]] Handle ipc_handle() const {
    Handle handle;
    detail::check(evring_channel_export(native(), &handle.native));
    return handle;
  }

  void close() noexcept { evring_channel_close(channel_.release()); }
  [[nodiscard]] evring_channel* native() const noexcept { return channel_.get(); }

 private:
  struct Closer {
    void operator()(evring_channel* channel) const noexcept {
      (std::uncaught_exceptions() == 0 ? evring_channel_close : evring_channel_abandon)(channel);
    }
  };
  struct Adopting {};

  Channel(evring_channel* owned, Adopting /*tag*/) noexcept : channel_(owned) {}

  Slot take(decltype(&evring_channel_read) call, Stream stream, const SlotOptions& options) const {
    const evring_slot_options asked{sizeof asked,
                                    options.finished ? EVRING_SLOT_FINISHED : 0,
                                    options.timeout.ns(),
                                    stream.native(),
                                    nullptr,
                                    0};
    evring_slot* slot = nullptr;
    detail::check(call(native(), &asked, &slot));
    return {slot, stream};
  }

  std::unique_ptr<evring_channel, Closer> channel_;
};

}  // namespace evring
