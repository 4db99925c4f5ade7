// Instants, spans and deadlines on the monotonic clock.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>

namespace evring::base {

// CLOCK_MONOTONIC.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Nanos = std::chrono::nanoseconds;

inline constexpr Instant kNever = Instant::max();

// To and from the times that processes share: the machine's monotonic clock, whatever time
// namespace each is in. Call read_time_namespace() first, and again after a fork.
std::int64_t to_ns(Instant instant) noexcept;
Instant from_ns(std::int64_t ns) noexcept;
void read_time_namespace();

// `start + span`, or kNever where that would overflow.
constexpr Instant later(Instant start, Nanos span) noexcept {
  return span >= kNever - start ? kNever : start + span;
}

constexpr timespec to_timespec(Nanos span) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {seconds.count(), (span - seconds).count()};
}

// Up to a timer tick behind Clock::now(), for a fifth of its cost.
inline Instant coarse_now() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return Instant(std::chrono::seconds(now.tv_sec) + Nanos(now.tv_nsec));
}

// Returns whether a signal handler has run.
bool sleep_until(Instant until) noexcept;

class Deadline {
 public:
  constexpr explicit Deadline(Instant at) noexcept : at_(at) {}

  static constexpr Deadline never() noexcept { return Deadline(kNever); }

  static Deadline after(Nanos span) noexcept {
    return span == Nanos::max() ? never() : Deadline(later(Clock::now(), span));
  }

  [[nodiscard]] constexpr Instant at() const noexcept { return at_; }
  [[nodiscard]] bool passed() const noexcept { return at_ != kNever && Clock::now() >= at_; }
  [[nodiscard]] Nanos left() const noexcept { return std::max(at_ - Clock::now(), Nanos(0)); }

 private:
  Instant at_;
};

}  // namespace evring::base
