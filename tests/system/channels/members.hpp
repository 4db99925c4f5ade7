// The writers and readers that are killed, and the history in which they note what they do.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <evring/evring.hpp>

namespace evring::test::channels {

inline constexpr std::uint32_t kMostWriters = 128;
inline constexpr std::uint32_t kMostMessages = 100'000;  // Of one writer.
inline constexpr std::uint32_t kSlots = 4;
inline constexpr std::size_t kWords = 1024;  // Of a message, each with its writer and its number.

enum class Memory : std::uint8_t { kHost, kSimulatedGpu };

struct Plan {
  evring_channel_mode mode;
  Memory memory;
};

struct History {
  struct Writer {
    std::atomic<pid_t> pid;
    std::atomic<bool> has_joined;
    std::atomic<std::uint32_t> committed;
    std::atomic<std::uint32_t> finished;  // It has seen its GPU get this far.
    std::atomic<std::uint32_t> told;  // How often the reader that is never killed has been told.
    std::array<std::atomic<bool>, kMostMessages + 1>
        was_read;  // In a queue by any, else by that one.
  };

  std::array<Writer, kMostWriters> writers;
  std::atomic<bool> has_witness;
  std::atomic<bool> is_ending;
  std::atomic<bool> have_others_ended;
  std::atomic<std::uint64_t> reads;
  // Reads that have begun and whose messages have not been checked. A kill leaves its victim's.
  std::atomic<std::int64_t> unchecked;
  std::atomic<std::int64_t> expired;  // Messages whose loss the witness has been told of.
};

// Each throws if it sees a fault. The first creates the channel, and is never killed.
void witness(const Plan& plan, History& history);
void reader(const Plan& plan, History& history);
void writer(const Plan& plan, History& history, std::uint32_t id);

}  // namespace evring::test::channels
