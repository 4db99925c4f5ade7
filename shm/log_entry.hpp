// Entries of the arena's circular logs. Each write has a ticket, a number that is never used again,
// and a reader asks for a ticket: it gets what was written under it, whole, or nothing.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "base/checksum.hpp"
#include "shm/layout.hpp"

namespace evring::shm {

using LogWords = std::array<std::uint64_t, 7>;

inline void write_log_entry(LogEntry& entry, std::uint64_t ticket, const auto& content) noexcept {
  const auto words = std::bit_cast<LogWords>(content);
  for (std::size_t i = 0; i < words.size(); ++i) {
    entry.words[i].store(words[i], std::memory_order_relaxed);
  }
  entry.checksum.store(base::checksum(words) ^ ticket, std::memory_order_release);
}

// Nothing if the entry is yet to be written, half written, or has gone to a later ticket.
template <class Content>
std::optional<Content> read_log_entry(const LogEntry& entry, std::uint64_t ticket) noexcept {
  const std::uint64_t checksum = entry.checksum.load(std::memory_order_acquire);
  LogWords words{};
  std::ranges::transform(entry.words, words.begin(),
                         [](const Word64& word) { return word.load(std::memory_order_relaxed); });
  return checksum == (base::checksum(words) ^ ticket) ? std::optional(std::bit_cast<Content>(words))
                                                      : std::nullopt;
}

}  // namespace evring::shm
