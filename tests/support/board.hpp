// The memory that a test's processes and streams share, apart from evring's own.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace evring::test {

// Holds up streams until someone opens it. On a GPU it is a stream wait, never a spinning kernel,
// so it takes nothing from other processes.
struct Gate {
  std::atomic<std::uint64_t> word;

  void open() { word = 1; }
  void close() { word = 0; }
  [[nodiscard]] bool is_open() const { return word != 0; }
};

// The data that events guard. Its words are plain memory, so only evring orders the accesses.
// fill() and check() are the twins of the kernels in cuda_kernels.hpp.
struct Payload {
  static constexpr std::size_t kWords = 256;
  // For graphs, whose arguments are frozen: the k-th fill or check with this value uses k.
  static constexpr std::uint64_t kNext = UINT64_MAX;

  std::array<std::uint64_t, kWords> words;
  std::uint64_t matches;
  std::uint64_t mismatches;

  [[nodiscard]] bool holds(std::uint64_t value) const {
    return std::ranges::all_of(words, [value](std::uint64_t word) { return word == value; });
  }
  void fill(std::uint64_t value) { words.fill(value == kNext ? words.front() + 1 : value); }
  void check(std::uint64_t value) {
    ++(holds(value == kNext ? matches + mismatches + 1 : value) ? matches : mismatches);
  }
};

// Whole pages, as a GPU registers them.
struct alignas(4096) Board {
  Payload payload;
  Gate gate;
  Gate second_gate;
};

}  // namespace evring::test
