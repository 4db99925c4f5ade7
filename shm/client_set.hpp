// The sets of holders and of producers that follow each ring.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "base/futex.hpp"
#include "shm/layout.hpp"

namespace evring::shm {

inline constexpr std::uint32_t kNoClient = ~std::uint32_t{0};

// A view of a bit per client. Unlike a count, it can be put right after a death.
class ClientSet {
 public:
  explicit ClientSet(std::span<Word64> words) noexcept : words_(words) {}

  void add(std::uint32_t client) const noexcept { word(client).fetch_or(bit(client)); }
  void remove(std::uint32_t client) const noexcept { word(client).fetch_and(~bit(client)); }

  // Fetches what an add() and a has_other_than() will need. By default a set has two cache lines.
  void prefetch(std::uint32_t client) const noexcept {
    base::prefetch_to_write(&word(client));
    __builtin_prefetch(&words_.back());
  }

  [[nodiscard]] bool contains(std::uint32_t client) const noexcept {
    return (word(client).load() & bit(client)) != 0;
  }

  [[nodiscard]] bool empty() const noexcept { return !has_other_than(kNoClient); }

  [[nodiscard]] bool has_other_than(std::uint32_t client) const noexcept {
    const auto any_of = [](std::span<Word64> words) {
      std::uint64_t bits = 0;
#pragma GCC unroll 8
      for (const Word64& each : words) {
        bits |= each.load();
      }
      return bits;
    };
    const std::size_t own = client / 64;
    return own < words_.size() ? (any_of(words_.first(own)) | (words_[own].load() & ~bit(client)) |
                                  any_of(words_.subspan(own + 1))) != 0
                               : any_of(words_) != 0;
  }

  [[nodiscard]] std::uint32_t size() const noexcept {
    std::uint32_t count = 0;
    for (const Word64& word : words_) {
      count += std::popcount(word.load());
    }
    return count;
  }

  void for_each(const auto& visit) const {
    for (std::uint32_t i = 0; i < words_.size(); ++i) {
      for (std::uint64_t bits = words_[i].load(); bits != 0; bits &= bits - 1) {
        visit(i * 64 + static_cast<std::uint32_t>(std::countr_zero(bits)));
      }
    }
  }

 private:
  [[nodiscard]] Word64& word(std::uint32_t client) const noexcept { return words_[client / 64]; }
  static std::uint64_t bit(std::uint32_t client) noexcept {
    return std::uint64_t{1} << client % 64;
  }

  std::span<Word64> words_;
};

}  // namespace evring::shm
