#pragma once

#include <cstdint>
#include <span>

namespace evring::base {

// Each word goes through a bijection of its own, so any change to one word changes the sum. It
// catches accidents, not forgery. Handles and log entries depend on its exact value.
constexpr std::uint64_t checksum(std::span<const std::uint64_t> words) noexcept {
  constexpr std::uint64_t kOdd = 0x9E37'79B9'7F4A'7C15;
  std::uint64_t sum = 0;
  for (std::uint64_t i = 0; i < words.size(); ++i) {
    const std::uint64_t mixed = (words[i] + (i + 1) * kOdd) * kOdd;
    sum += (mixed ^ (mixed >> 32)) * kOdd;
  }
  return sum;
}

}  // namespace evring::base
