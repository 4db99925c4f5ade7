#pragma once

#include <cstdint>
#include <stdexcept>

#include "tests/system/chaos/supervisor.hpp"

namespace evring::chaos::chain {

struct Options {
  bool is_driver_real = false;
  std::uint32_t parallel = 12;
  std::uint32_t seconds = 0;  // No round begins after this long. 0 is no limit.
};

struct NoGpu : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Plays one round for each kill. A failure that nobody checks takes over a second to fail its
// stream, so several processes play rounds at once, each with a daemon of its own.
Result run(const chaos::Options& common, const Options& options);

}  // namespace evring::chaos::chain
