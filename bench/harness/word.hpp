#pragma once

#include <atomic>
#include <cstdint>

#include "base/futex.hpp"

namespace evring::bench {

// A rising value in shared memory, on cache lines of its own. GPUs may write it and wait for it.
class alignas(128) Word {
 public:
  void set(std::uint64_t value) { value_.store(value, std::memory_order_release); }

  [[nodiscard]] bool reached(std::uint64_t value) const {
    return value_.load(std::memory_order_acquire) >= value;
  }

  void spin_until(std::uint64_t value) const {
    while (!reached(value)) {
      base::cpu_relax();
    }
  }

 private:
  std::atomic<std::uint64_t> value_{0};
};

}  // namespace evring::bench
