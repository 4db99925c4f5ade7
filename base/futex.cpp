#include "base/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/linux.hpp"

namespace evring::base {

bool futex_wait(const Futex& word, std::uint32_t expected, Instant until) noexcept {
  const timespec limit = to_timespec(until.time_since_epoch());
  // FUTEX_WAIT_BITSET is FUTEX_WAIT with an absolute time.
  return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, expected, until == kNever ? nullptr : &limit,
                 nullptr, FUTEX_BITSET_MATCH_ANY) != 0 &&
         errno == EINTR;
}

void futex_wake_one(Futex& word) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE, 1, nullptr, nullptr, 0);
}

void futex_wake_all(Futex& word) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

void futex_ring(Futex& counter) noexcept {
  counter.fetch_add(1);
  futex_wake_all(counter);
}

bool futex_wait_any(std::span<const FutexValue> words, Instant until) noexcept {
  if (words.size() == 1) {
    return futex_wait(*words.front().word, words.front().expected, until);
  }
  std::array<FutexWaitv, kMaxFutexesPerWait> waiters{};
  for (std::size_t i = 0; i < words.size(); ++i) {
    waiters.at(i) = {words[i].expected, reinterpret_cast<std::uintptr_t>(words[i].word)};
  }
  const timespec limit = to_timespec(until.time_since_epoch());
  if (syscall(kSysFutexWaitv, waiters.data(), words.size(), 0, until == kNever ? nullptr : &limit,
              CLOCK_MONOTONIC) >= 0 ||
      errno == EAGAIN || errno == ETIMEDOUT) {
    return false;
  }
  return errno == EINTR || futex_wait(*words.front().word, words.front().expected,
                                      std::min(until, Clock::now() + std::chrono::milliseconds(2)));
}

}  // namespace evring::base
