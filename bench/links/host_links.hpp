// The floors on the host. evring_link.hpp says what a link is.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <string_view>

#include "bench/harness/pair.hpp"

namespace evring::bench {

class SpinLink {
 public:
  static constexpr std::string_view kName = "bare spin";

  explicit SpinLink(Pair& pair) : lane_(pair.lane()) {}

  void record(std::uint64_t n) { lane_.mine.set(n); }
  void synchronize(std::uint64_t n) const { lane_.theirs.spin_until(n); }

 private:
  Lane lane_;
};

// Strictly in turns: a waiter for n expects to see n - 1 until it is woken.
class FutexLink {
 public:
  static constexpr std::string_view kName = "bare futex";

  explicit FutexLink(Pair& pair) : lane_(pair.lane()) {}

  void record(std::uint64_t n) {
    lane_.mine.set(n);
    futex(lane_.mine, FUTEX_WAKE, 1);
  }

  void synchronize(std::uint64_t n) const {
    while (!lane_.theirs.reached(n)) {
      futex(lane_.theirs, FUTEX_WAIT, static_cast<std::uint32_t>(n - 1));
    }
  }

 private:
  static void futex(Word& word, int operation, std::uint32_t value) {
    static_assert(std::endian::native == std::endian::little, "the futex is the word's low half");
    syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
  }

  Lane lane_;
};

}  // namespace evring::bench
