// Sleeping on words of shared memory, and hints to the CPU for spinning on them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/clock.hpp"

namespace evring::base {

// A word that threads of any process can sleep on.
using Futex = std::atomic<std::uint32_t>;

// Sleeps while `word` is `expected`. Like futex_wait_any(), it may return for no reason, and
// returns true if a signal handler was the reason.
bool futex_wait(const Futex& word, std::uint32_t expected, Instant until) noexcept;

void futex_wake_one(Futex& word) noexcept;
void futex_wake_all(Futex& word) noexcept;

// Rings a bell: adds 1 to the word, so that nobody can fall asleep on its old value, and wakes all.
void futex_ring(Futex& counter) noexcept;

struct FutexValue {
  const Futex* word;
  std::uint32_t expected;
};

inline constexpr std::size_t kMaxFutexesPerWait = 128;

// Sleeps while all the words have their values. Without futex_waitv (before Linux 5.16) it sleeps
// on the first word alone, and for 2 ms at most.
bool futex_wait_any(std::span<const FutexValue> words, Instant until) noexcept;

// Starts to fetch a cache line that is about to be written, so that several misses overlap.
inline void prefetch_to_write(const void* address) noexcept {
#if defined(__x86_64__)
  // Without -mprfchw the builtin would ask only for a shared copy.
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(address)));
#else
  __builtin_prefetch(address, 1);
#endif
}

inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` does nothing on cores without SMT.
#endif
}

}  // namespace evring::base
