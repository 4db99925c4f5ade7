#include "base/clock.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <string>

namespace evring::base {
namespace {

// How far this process's monotonic clock is ahead of the machine's.
constinit std::atomic<std::uint64_t> namespace_offset = 0;

}  // namespace

void read_time_namespace() {
  // The file describes the namespace of future children, which unshare() makes another one.
  if (std::error_code missing; !std::filesystem::equivalent(
          "/proc/self/ns/time", "/proc/self/ns/time_for_children", missing)) {
    return;
  }
  std::ifstream offsets("/proc/self/timens_offsets");
  std::string clock;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;
  if (offsets >> clock >> seconds >> nanoseconds && clock == "monotonic") {
    namespace_offset = seconds * 1'000'000'000 + nanoseconds;
  }
}

// Unsigned, since a time from an arena can be anything.
std::int64_t to_ns(Instant instant) noexcept {
  const std::int64_t own = instant.time_since_epoch().count();
  return instant == kNever ? own : static_cast<std::int64_t>(own - namespace_offset.load());
}

Instant from_ns(std::int64_t ns) noexcept {
  return ns == INT64_MAX ? kNever : Instant(Nanos(ns + namespace_offset.load()));
}

// Not through glibc, which would make it a cancellation point.
bool sleep_until(Instant until) noexcept {
  const timespec limit = to_timespec(until.time_since_epoch());
  return syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &limit, nullptr) != 0;
}

}  // namespace evring::base
