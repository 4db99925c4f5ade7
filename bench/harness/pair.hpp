// Two processes that run the same function and measure contestants in alternating blocks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "bench/harness/row.hpp"
#include "bench/harness/samples.hpp"
#include "bench/harness/word.hpp"

namespace evring::bench {

// One contestant's turn. Both processes see the same numbers.
class Block {
 public:
  Block(std::uint64_t round, std::uint64_t size, std::vector<double>& samples_us)
      : round_(round), size_(size), samples_us_(samples_us) {}

  // Counts a contestant's blocks from 1.
  [[nodiscard]] std::uint64_t round() const { return round_; }

  // Calls `step(n)` for each step of the block. `n` starts at 1 and runs on from block to block.
  void each(auto&& step) const {
    const std::uint64_t last = round_ * size_;
    for (std::uint64_t n = last - size_ + 1; n <= last; ++n) {
      step(n);
    }
  }

  void add(Clock::duration sample) { samples_us_.push_back(microseconds(sample)); }

  // One sample for the whole block, for steps too short to time one by one.
  void add_mean(Clock::duration total) {
    samples_us_.push_back(microseconds(total) / static_cast<double>(size_));
  }

  void time_mean(auto&& step) {
    add_mean(time_of([&] { each(step); }));
  }

 private:
  std::uint64_t round_;
  std::uint64_t size_;
  std::vector<double>& samples_us_;
};

struct Plan {
  std::uint64_t rounds;  // Blocks for each contestant, after the warm-up.
  std::uint64_t steps;   // In each block.
};

// A word for each direction.
struct Lane {
  Word& mine;
  Word& theirs;
};

// One process's view of the pair. Both must make the same calls in the same order.
class Pair {
 public:
  // Measures by running `side` in two new processes.
  static Measure of(void (*side)(Pair&));

  // The leader takes the samples.
  [[nodiscard]] bool leads() const { return index_ == 0; }

  // Returns when both have called it. Never sleeps, so that no block starts with a wake-up.
  void meet();

  // Two fresh words, at zero, inside memory().
  Lane lane();
  [[nodiscard]] std::span<std::byte> memory() const {
    return std::as_writable_bytes(std::span(&stage_, 1));
  }

  // Trades a value for the other process's.
  template <class T>
  T trade(T value) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Mailbox));
    std::memcpy(stage_.mailboxes[index_].data(), &value, sizeof value);
    meet();
    std::memcpy(static_cast<void*>(&value), stage_.mailboxes[1 - index_].data(), sizeof value);
    meet();
    return value;
  }

  // Calls `turn(link, block)` for each link in rotation. One body serves every contestant, so
  // none is measured differently.
  void compete(Plan plan, auto turn, auto&&... links) {
    alternate(plan, {Contestant{links.kName, [&](Block& block) { turn(links, block); }}...});
  }

 private:
  using Mailbox = std::array<std::byte, 16384>;

  struct alignas(4096) Stage {
    std::array<Word, 2> meetings;
    std::array<std::array<Word, 2>, 8> lanes;
    std::array<Mailbox, 2> mailboxes;
  };

  struct Contestant {
    std::string_view name;
    std::function<void(Block&)> turn;
  };

  Pair(Stage& stage, std::size_t index, bool quick) : stage_(stage), index_(index), quick_(quick) {}

  void alternate(Plan plan, const std::vector<Contestant>& contestants);

  Stage& stage_;
  std::size_t index_;
  bool quick_;
  std::uint64_t meetings_ = 0;
  std::size_t lanes_ = 0;
  std::vector<Summary> summaries_;
};

}  // namespace evring::bench
