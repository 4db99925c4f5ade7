#pragma once

#include <sys/stat.h>

#include <cstdint>

namespace evring::base {

// The inode of this process's PID namespace; 0 where there is no /proc.
inline std::uint64_t own_pid_namespace() noexcept {
  struct stat status{};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

}  // namespace evring::base
