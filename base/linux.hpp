// The calls of Linux that glibc 2.28, for which the wheel is built, does not know.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace evring::base {

// These numbers are the same on every architecture. An older kernel refuses them.
inline constexpr long kSysPidfdOpen = 434;   // Linux 5.3.
inline constexpr long kSysFutexWaitv = 449;  // Linux 5.16.
inline constexpr int kMadviseCollapse = 25;  // Linux 6.1.

struct FutexWaitv {
  std::uint64_t expected;
  std::uint64_t address;
  std::uint32_t flags = 2;  // FUTEX_32.
  std::uint32_t reserved = 0;
};

inline std::uint32_t thread_id() noexcept {
  return static_cast<std::uint32_t>(syscall(SYS_gettid));
}

}  // namespace evring::base
