// The one exception type, its codes, and helpers that build its message.
#pragma once

#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace evring::base {

// The values are evring_status's. They also appear in arenas and on the wire.
enum class Code : std::uint32_t {
  kOk,
  kTimeout,
  kProducerLost,
  kProducerClosed,
  kAborted,
  kDeviceError,
  kExpired,
  kInvalidHandle,
  kWrongDomain,
  kNotFound,
  kAlreadyExists,
  kNotReady,
  kRingFull,
  kInvalidArgument,
  kUnsupported,
  kPermissionDenied,
  kQuotaExceeded,
  kUnavailable,
  kPeerLost,
};

// Whether it is one of the causes for which an event breaks.
constexpr bool is_break(Code code) noexcept {
  return (code >= Code::kProducerLost && code <= Code::kDeviceError) || code == Code::kPeerLost;
}

const char* name_of(Code code) noexcept;

// Unknown names and numbers, which a newer peer may send, become kUnavailable.
Code code_named(std::string_view name) noexcept;
Code code_numbered(std::uint32_t number) noexcept;

// The gRPC trailer that carries name_of(code).
inline constexpr const char* kErrorTrailer = "evring-error";

class Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] Code code() const noexcept { return code_; }

 private:
  Code code_;
};

inline void append(std::string& out, std::string_view text) { out += text; }
void append(std::string& out, std::integral auto number) { out += std::to_string(number); }

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Code code, const Parts&... parts) {
  throw Error(code, concat(parts...));
}

std::string errno_text(int error);

// Throws kPermissionDenied or kUnavailable, saying "`attempt`: strerror(error)".
[[noreturn]] void fail_system(int error, std::string_view attempt);

}  // namespace evring::base
