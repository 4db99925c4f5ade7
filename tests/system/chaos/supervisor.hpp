#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace evring::chaos {

struct Options {
  std::uint64_t seed = 1;
  std::uint32_t kills = 500;  // Those of the daemon included.
  std::uint32_t daemon_kills = 10;
  std::uint32_t hang_seconds = 30;
};

struct Result {
  bool passed;
  std::string summary;
};

// Runs a daemon and workers, and kills, stops and restarts them. It ends at the first violation.
Result supervise(const Options& options);

}  // namespace evring::chaos
