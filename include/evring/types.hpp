// The value types of the C++ API: streams, devices, timeouts, handles and options.
#pragma once

#include <evring/evring.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <evring/error.hpp>
#include <optional>
#include <span>
#include <string>

struct CUstream_st;   // What CUstream and cudaStream_t point to.
struct ihipStream_t;  // And hipStream_t.

namespace evring {

// Where a record or wait runs: kHost, or a CUDA or HIP stream, which converts by itself.
class Stream {
 public:
  constexpr explicit Stream(evring_stream stream) noexcept : stream_(stream) {}
  // Inlined, since what stream 0 means depends on how the calling file is compiled.
  [[gnu::always_inline]] constexpr Stream(CUstream_st* stream) noexcept
      : stream_{EVRING_BACKEND_CUDA, stream != nullptr ? stream : EVRING_CUDA_DEFAULT_STREAM} {}
  [[gnu::always_inline]] constexpr Stream(ihipStream_t* stream) noexcept
      : stream_{EVRING_BACKEND_HIP, stream != nullptr ? stream : EVRING_HIP_DEFAULT_STREAM} {}

  [[nodiscard]] constexpr evring_stream native() const noexcept { return stream_; }

 private:
  evring_stream stream_;
};

inline constexpr Stream kHost{evring_stream{EVRING_BACKEND_HOST, nullptr}};

using Device = evring_device;

constexpr Device cuda_device(std::int32_t ordinal) noexcept {
  return {EVRING_BACKEND_CUDA, ordinal};
}

constexpr Device hip_device(std::int32_t ordinal) noexcept { return {EVRING_BACKEND_HIP, ordinal}; }

inline constexpr Device kHostDevice{EVRING_BACKEND_HOST, 0};

// Any std::chrono duration. One too long for 64 bits of nanoseconds means for ever.
class Duration {
 public:
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> duration) noexcept {
    const double ns = std::chrono::duration<double, std::nano>(duration).count();
    if (ns >= static_cast<double>(EVRING_FOREVER)) {
      ns_ = EVRING_FOREVER;
    } else if (ns >= 0) {
      ns_ = std::chrono::ceil<std::chrono::nanoseconds>(duration).count();
    }
  }

  [[nodiscard]] constexpr std::int64_t ns() const noexcept { return ns_; }

 private:
  std::int64_t ns_ = -1;  // Negative and NaN durations stay so, and the library refuses them.
};

inline constexpr Duration kForever = std::chrono::nanoseconds::max();

// 64 bytes that name an event or a fence to another process. Trivially copyable.
struct Handle {
  evring_handle native{};

  static Handle from_text(const std::string& text) {
    Handle handle;
    detail::check(evring_handle_from_text(text.c_str(), &handle.native));
    return handle;
  }

  [[nodiscard]] std::string text() const {
    std::array<char, EVRING_HANDLE_TEXT_SIZE> text{};
    detail::check(evring_handle_to_text(&native, text.data()));
    return text.data();
  }

  [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
    return std::as_bytes(std::span(native.bytes));
  }

  friend bool operator==(const Handle& a, const Handle& b) noexcept {
    return std::memcmp(&a.native, &b.native, sizeof a.native) == 0;
  }
};

enum class WaitPolicy : std::uint8_t {
  kDefault = EVRING_WAIT_DEFAULT,
  kAdaptive = EVRING_WAIT_ADAPTIVE,
  kBlocking = EVRING_WAIT_BLOCKING,
  kSpin = EVRING_WAIT_SPIN,
};

// The fields of these three are described at their twins in <evring/evring.h>.
struct EventOptions {
  std::optional<std::string> name{};
  std::optional<std::string> group{};
  std::optional<std::string> label{};
  Device device{};
  WaitPolicy wait_policy = WaitPolicy::kDefault;
  bool producer = false;
  bool timed = false;
  bool external = false;
  bool local = false;
};

struct OpenOptions {
  Device device{};
  WaitPolicy wait_policy = WaitPolicy::kDefault;
  bool producer = false;
};

struct WaitOptions {
  Duration timeout = kForever;
  bool ahead = false;
  std::optional<Duration> break_after{};  // Nothing for the default deadline.
  std::uint32_t* status = nullptr;
  bool checked = false;

  [[nodiscard]] evring_wait_options native() const noexcept {
    evring_wait_options options = EVRING_WAIT_OPTIONS_INIT;
    options.flags = (ahead ? EVRING_WAIT_AHEAD : 0) | (checked ? EVRING_WAIT_CHECKED : 0);
    options.timeout_ns = timeout.ns();
    options.status = status;
    if (break_after) {
      // A nanosecond tells an explicit 600 s from the default.
      options.break_after_ns =
          break_after->ns() + (break_after->ns() == EVRING_DEFAULT_BREAK_AFTER_NS ? 1 : 0);
    }
    return options;
  }
};

struct Elapsed {
  std::chrono::nanoseconds time;
  std::chrono::nanoseconds error;
};

using EventInfo = evring_event_info;

}  // namespace evring
