// The exceptions of the C++ API, one for each evring_status.
#pragma once

#include <evring/evring.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace evring {

class Error : public std::runtime_error {
 public:
  explicit Error(const evring_error& error)
      : std::runtime_error(error.message), status_(error.status) {}

  [[nodiscard]] evring_status status() const noexcept { return status_; }

 private:
  evring_status status_;
};

struct Culprit {
  std::int32_t pid = 0;
  std::string command;
  std::string label;
  std::string host{};  // Empty for this one.
};

// The event broke, and the record `sequence()` will never complete.
class Broken : public Error {
 public:
  explicit Broken(const evring_error& error)
      : Error(error),
        sequence_(error.sequence),
        culprit_{error.culprit.pid, error.culprit.command, error.culprit.label, error.culprit_host},
        reason_(error.reason) {}

  [[nodiscard]] std::uint64_t sequence() const noexcept { return sequence_; }
  [[nodiscard]] const Culprit& culprit() const noexcept { return culprit_; }
  [[nodiscard]] const std::string& reason() const noexcept { return reason_; }

 private:
  std::uint64_t sequence_;
  Culprit culprit_;
  std::string reason_;
};

// clang-format off
struct ProducerLost     : Broken { using Broken::Broken; };
struct ProducerClosed   : Broken { using Broken::Broken; };
struct Aborted          : Broken { using Broken::Broken; };
struct DeviceError      : Broken { using Broken::Broken; };
struct PeerLost         : Broken { using Broken::Broken; };
struct Timeout          : Error { using Error::Error; };
struct Expired          : Error { using Error::Error; };
struct InvalidHandle    : Error { using Error::Error; };
struct WrongDomain      : Error { using Error::Error; };
struct NotFound         : Error { using Error::Error; };
struct AlreadyExists    : Error { using Error::Error; };
struct NotReady         : Error { using Error::Error; };
struct RingFull         : Error { using Error::Error; };
struct InvalidArgument  : Error { using Error::Error; };
struct Unsupported      : Error { using Error::Error; };
struct PermissionDenied : Error { using Error::Error; };
struct QuotaExceeded    : Error { using Error::Error; };
struct Unavailable      : Error { using Error::Error; };

namespace detail {

[[noreturn]] inline void throw_last_error() {
  const evring_error& error = *evring_last_error();
  switch (error.status) {
    case EVRING_PRODUCER_LOST:     throw ProducerLost(error);
    case EVRING_PRODUCER_CLOSED:   throw ProducerClosed(error);
    case EVRING_ABORTED:           throw Aborted(error);
    case EVRING_DEVICE_ERROR:      throw DeviceError(error);
    case EVRING_PEER_LOST:         throw PeerLost(error);
    case EVRING_TIMEOUT:           throw Timeout(error);
    case EVRING_EXPIRED:           throw Expired(error);
    case EVRING_INVALID_HANDLE:    throw InvalidHandle(error);
    case EVRING_WRONG_DOMAIN:      throw WrongDomain(error);
    case EVRING_NOT_FOUND:         throw NotFound(error);
    case EVRING_ALREADY_EXISTS:    throw AlreadyExists(error);
    case EVRING_NOT_READY:         throw NotReady(error);
    case EVRING_RING_FULL:         throw RingFull(error);
    case EVRING_INVALID_ARGUMENT:  throw InvalidArgument(error);
    case EVRING_UNSUPPORTED:       throw Unsupported(error);
    case EVRING_PERMISSION_DENIED: throw PermissionDenied(error);
    case EVRING_QUOTA_EXCEEDED:    throw QuotaExceeded(error);
    case EVRING_UNAVAILABLE:       throw Unavailable(error);
    default:                       throw Error(error);  // From a newer library.
  }
}
// clang-format on

inline void check(evring_status status) {
  if (status != EVRING_OK) [[unlikely]] {
    throw_last_error();
  }
}

}  // namespace detail
}  // namespace evring
