#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/clock.hpp"

namespace evring::base {

// A word that threads of any process can sleep on.
using Futex = std::atomic<std::uint32_t>;

// Sleeps while `word` is `expected`. Like futex_wait_any(), it may return for no reason.
void futex_wait(const Futex& word, std::uint32_t expected, Instant until) noexcept;

void futex_wake_all(Futex& word) noexcept;

// Changes a counting word, so that nobody can fall asleep on its old value, and wakes all.
void futex_ring(Futex& counter) noexcept;

struct FutexValue {
  const Futex* word;
  std::uint32_t expected;
};

inline constexpr std::size_t kMaxFutexesPerWait = 128;

// Sleeps while all the words have their values. Without futex_waitv (before Linux 5.16) it sleeps
// on the first word alone, and for 2 ms at most.
void futex_wait_any(std::span<const FutexValue> words, Instant until) noexcept;

inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` does nothing on cores without SMT.
#endif
}

}  // namespace evring::base
