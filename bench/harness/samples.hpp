// Timings, in microseconds, and their summary.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace evring::bench {

// The same in every process, so one may start a timing and another end it.
using Clock = std::chrono::steady_clock;

inline double microseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

inline Clock::duration time_of(auto&& work) {
  const Clock::time_point start = Clock::now();
  work();
  return Clock::now() - start;
}

// Rows check that they measured what they claim to.
inline void require(bool condition, const char* otherwise) {
  if (!condition) [[unlikely]] {
    throw std::runtime_error(otherwise);
  }
}

inline constexpr std::string_view kEvring = "evring";

struct Summary {
  std::string_view contestant;  // A literal, whose address holds in every forked process.
  double p50_us = 0;
  double p99_us = 0;
  std::size_t samples = 0;
};

// Nearest-rank percentiles: with fewer than 100 samples, p99 is the worst one.
inline Summary summarize(std::string_view contestant, std::vector<double> samples_us) {
  require(!samples_us.empty(), "a contestant has no samples");
  std::sort(samples_us.begin(), samples_us.end());
  const auto percentile = [&](std::size_t percent) {
    return samples_us[(samples_us.size() * percent + 99) / 100 - 1];
  };
  return {contestant, percentile(50), percentile(99), samples_us.size()};
}

}  // namespace evring::bench
