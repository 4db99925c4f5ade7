#pragma once

#include <cstdint>

namespace evring::sim {

// Thrown by the engine. A driver's entry points turn it into their vendor's error code.
enum class Refusal : std::uint8_t {
  kNotInitialized,
  kNoDevice,
  kInvalidDevice,
  kInvalidValue,
  kInvalidHandle,
  kInvalidContext,
  kFaulted,
  kNotReady,
  kAlreadyRegistered,
  kNotRegistered,
  kNotFound,
  kNotSupported,
  kIllegalState,
  kCaptureUnsupported,
  kCaptureInvalidated,
};

inline void require(bool condition, Refusal refusal) {
  if (!condition) {
    throw refusal;  // NOLINT(misc-throw-by-value-catch-by-reference): it is one byte.
  }
}

}  // namespace evring::sim
