// When to look again for a GPU's write, which wakes nobody.
#pragma once

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>

#include "base/clock.hpp"

namespace evring::base {

// The kernel lets a timer run 50 µs late by default, which is several times the shortest nap.
class TimerSlack {
 public:
  TimerSlack() noexcept : previous_(prctl(PR_GET_TIMERSLACK)) { prctl(PR_SET_TIMERSLACK, 1000); }
  TimerSlack(const TimerSlack&) = delete;
  TimerSlack& operator=(const TimerSlack&) = delete;
  ~TimerSlack() { prctl(PR_SET_TIMERSLACK, static_cast<long>(std::max(previous_, 0))); }

 private:
  int previous_;
};

// One waiting thread's. Each look costs some 5 µs of CPU, and a wait ends half a nap late. So naps
// grow with the time waited, and are shortest around the time at which the last waits say that this
// one will end. A wrong forecast costs nothing but those looks.
class NapSchedule {
 public:
  [[nodiscard]] constexpr Nanos nap_after(Nanos waited) const noexcept {
    const Stage& stage =
        *std::ranges::find_if(kStages, [&](const Stage& each) { return waited < each.until; });
    if (waited < earliest_ && earliest_ - waited < stage.nap) {
      return std::max(earliest_ - waited, stage.close_nap);
    }
    if (waited >= earliest_ && waited < latest_) {
      return stage.close_nap;
    }
    return expects_long_wait() ? stage.nap
                               : std::clamp(waited / 20 - Micros(20), kFirstNap, stage.nap);
  }

  // Whether the first moments of a wait are not worth a spin or short naps.
  [[nodiscard]] constexpr bool expects_long_wait() const noexcept { return long_waits_ >= 3; }

  constexpr void note_finished_wait(Nanos length) noexcept {
    std::shift_right(lengths_.begin(), lengths_.end(), 1);
    lengths_.front() = length;
    long_waits_ = length > kLongWait ? long_waits_ + 1 : 0;
    earliest_ = latest_ = Nanos::zero();
    // A step of a program may have several waits, each with a length of its own.
    for (std::size_t period = 1; period <= kLongestPeriod; ++period) {
      const auto [least, most] =
          std::minmax({lengths_[period - 1], lengths_[2 * period - 1], lengths_[3 * period - 1]});
      if (least > kLongWait && most - least <= least / 20) {
        earliest_ = least - least / 64;
        latest_ = most + most / 32;
        return;
      }
    }
  }

 private:
  using Micros = std::chrono::microseconds;

  struct Stage {
    Nanos until;
    Nanos nap;
    Nanos close_nap;  // Around the expected end. It gets the CPU that the other naps leave.
  };

  static constexpr Nanos kFirstNap = Micros(8);
  static constexpr Nanos kLongWait = Micros(300);
  static constexpr std::size_t kLongestPeriod = 4;
  // A hypervisor polls for 200 µs before it gives a sleeping core away. A longer nap ends 30 µs
  // late and costs three times the CPU, so none is a little longer than that.
  static constexpr std::array<Stage, 3> kStages{{
      {std::chrono::milliseconds(20), Micros(52), Micros(3)},
      {std::chrono::milliseconds(200), Micros(180), Micros(1)},
      {Nanos::max(), Micros(1050), Micros(100)},
  }};

  std::array<Nanos, 3 * kLongestPeriod> lengths_{};  // The latest is first.
  std::size_t long_waits_ = 0;                       // In a row.
  Nanos earliest_{};
  Nanos latest_{};
};

}  // namespace evring::base
