// What a process takes from the machine, by /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <iterator>
#include <stdexcept>
#include <string>
#include <system_error>

#include "tests/support/files.hpp"
#include "tests/support/wait.hpp"

namespace evring::test {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kHasAddressSanitizer = true;
#else
inline constexpr bool kHasAddressSanitizer = false;
#endif

// It holds freed memory back, so under it a resident size says nothing.
inline constexpr bool kMemoryIsMeasurable = !kHasAddressSanitizer;

// For runs that show that nothing grows. Where that cannot be seen, a short one does as well.
inline constexpr int kLongRun = kMemoryIsMeasurable ? 1'000'000 : 30'000;

inline std::filesystem::path proc_folder(pid_t pid) { return "/proc/" + std::to_string(pid); }

// `key` is one of /proc/PID/status, such as "RssAnon".
inline std::int64_t memory_kib(pid_t pid, const std::string& key) {
  const std::string status = read_file(proc_folder(pid) / "status");
  return std::stoll(status.substr(status.find(key + ":")).substr(key.size() + 1));
}

inline std::ptrdiff_t descriptor_count(pid_t pid) {
  return std::distance(std::filesystem::directory_iterator(proc_folder(pid) / "fd"), {});
}

// How often the threads whose names start with `prefix` have gone to sleep.
inline std::int64_t sleeps_of(pid_t pid, const std::string& prefix = "") {
  std::int64_t sleeps = 0;
  for (const auto& thread : std::filesystem::directory_iterator(proc_folder(pid) / "task")) {
    const std::string status = read_file(thread.path() / "status");
    const std::string key = "\nvoluntary_ctxt_switches:";
    if (status.starts_with("Name:\t" + prefix)) {
      sleeps += std::stoll(status.substr(status.find(key) + key.size()));
    }
  }
  return sleeps;
}

// Whether a time comes in which none of those threads wakes for 1.5 s.
inline bool comes_to_rest(pid_t pid, const std::string& prefix) {
  return eventually(
      [&] {
        const std::int64_t before = sleeps_of(pid, prefix);
        std::this_thread::sleep_for(std::chrono::milliseconds(1500));
        return sleeps_of(pid, prefix) == before;
      },
      kHangGuard / 4);
}

// A path by which to open the first arena that the process has a descriptor of.
inline std::filesystem::path arena_path(pid_t pid) {
  for (const auto& fd : std::filesystem::directory_iterator(proc_folder(pid) / "fd")) {
    std::error_code closed_since;
    const std::string target = std::filesystem::read_symlink(fd, closed_since);
    if (target.starts_with("/memfd:evring-arena")) {
      return fd;
    }
  }
  throw std::runtime_error("the process has no arena");
}

}  // namespace evring::test
