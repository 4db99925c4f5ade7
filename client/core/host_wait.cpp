#include "client/core/host_wait.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <optional>

#include "base/futex.hpp"

namespace evring::client {
namespace {

using namespace std::chrono_literals;
using base::Clock;
using base::Instant;

// Longer than a futex takes to wake, so that two threads that answer each other get back to
// spinning, and short enough to cost little when the other is not running.
constexpr auto kSpinTime = 30us;

// A notifier that is stopped between clearing the flags and its system call hides every later
// wake-up, so no sleep is longer than this.
constexpr auto kLongestSleep = 1s;

// A GPU's write wakes no futex. Looking again after a twentieth of the time waited so far makes a
// wait 2.5% late on average, and a long one nearly free.
constexpr base::Nanos nap_after(base::Nanos waited) noexcept {
  return std::clamp<base::Nanos>(waited / 20, 10us, 2ms);
}

// The kernel lets a timer run 50 µs late by default, which is several times the shortest nap.
class PunctualTimers {
 public:
  PunctualTimers() noexcept : previous_(prctl(PR_GET_TIMERSLACK)) {
    prctl(PR_SET_TIMERSLACK, 1000);
  }
  PunctualTimers(const PunctualTimers&) = delete;
  PunctualTimers& operator=(const PunctualTimers&) = delete;
  ~PunctualTimers() { prctl(PR_SET_TIMERSLACK, static_cast<long>(std::max(previous_, 0))); }

 private:
  int previous_;
};

bool spin_until(const auto& is_done, Instant until) noexcept {
  do {
    for (int i = 0; i < 32; ++i) {
      if (is_done()) {
        return true;
      }
      base::cpu_relax();
    }
  } while (Clock::now() < until);
  return false;
}

// `gpu_position` is the record whose write by a GPU would make `is_done()` true, if there is one.
bool await(shm::Ring& ring, const auto& is_done, std::optional<std::uint64_t> gpu_position,
           evring_wait_policy policy, base::Deadline deadline) noexcept {
  if (is_done()) {
    return true;
  }
  const Instant start = Clock::now();
  if (start >= deadline.at()) {
    return false;
  }
  if (policy == EVRING_WAIT_SPIN) {
    return spin_until(is_done, deadline.at());
  }
  if (policy != EVRING_WAIT_BLOCKING &&
      spin_until(is_done, std::min<Instant>(start + kSpinTime, deadline.at()))) {
    return true;
  }
  std::optional<PunctualTimers> punctual;
  do {
    const std::uint32_t word = shm::announce_sleep(ring, shm::kSleeping);
    if (is_done()) {
      return true;
    }
    const Instant now = Clock::now();
    Instant until = std::min<Instant>(deadline.at(), now + kLongestSleep);
    if (gpu_position && ring.gpu_high.load() >= *gpu_position) {
      if (!punctual) {
        punctual.emplace();
      }
      until = std::min(until, now + nap_after(now - start));
    }
    base::futex_wait(ring.wake, word, until);
  } while (!is_done() && !deadline.passed());
  return is_done();
}

}  // namespace

shm::Outcome await_outcome(const shm::RingRef& ring, std::uint64_t position,
                           evring_wait_policy policy, base::Deadline deadline) noexcept {
  shm::Outcome outcome = shm::Outcome::kPending;
  const auto is_over = [&] {
    outcome = shm::outcome_of(*ring, position);
    return outcome != shm::Outcome::kPending;
  };
  await(*ring, is_over, position, policy, deadline);
  return outcome;
}

bool await_made(const shm::RingRef& ring, std::uint64_t position, evring_wait_policy policy,
                base::Deadline deadline) noexcept {
  // The outcome too: a recorder can die after its GPU has the write and before it has published it.
  const auto is_made = [&] {
    return ring->read.load() >= position ||
           shm::outcome_of(*ring, position) != shm::Outcome::kPending;
  };
  return await(*ring, is_made, position, policy, deadline);
}

void await_break(const shm::RingRef& ring, base::Deadline deadline) noexcept {
  await(
      *ring, [&] { return ring->phase.load() == shm::kReleased; }, std::nullopt,
      EVRING_WAIT_BLOCKING, deadline);
}

bool await_any(std::span<const Record> records, base::Deadline deadline) {
  const auto is_any_over = [&] {
    return std::ranges::any_of(records, [](const Record& record) {
      return shm::outcome_of(*record.ring, record.position) != shm::Outcome::kPending;
    });
  };
  const Instant start = Clock::now();
  while (!is_any_over()) {
    const Instant now = Clock::now();
    if (now >= deadline.at()) {
      return false;
    }
    if (now - start < kSpinTime) {
      continue;
    }
    ManySleep sleep;
    if (std::ranges::all_of(records, [&](const Record& record) {
          return sleep.watch(record) == shm::Outcome::kPending;
        })) {
      sleep.sleep(start, deadline.at());
    }
  }
  return true;
}

shm::Outcome ManySleep::watch(const Record& record) {
  const base::Futex& activity = record.ring.arena().header().activity;
  if (std::ranges::find(words_, &activity, &base::FutexValue::word) == words_.end()) {
    also_wake_on(activity);
  }
  shm::announce_sleep(*record.ring, shm::kWatched);
  const shm::Outcome outcome = shm::outcome_of(*record.ring, record.position);
  awaits_gpu_ = awaits_gpu_ || (outcome == shm::Outcome::kPending &&
                                record.ring->gpu_high.load() >= record.position);
  return outcome;
}

void ManySleep::sleep(Instant since, Instant until) const noexcept {
  std::optional<PunctualTimers> punctual;
  const Instant now = Clock::now();
  until = std::min<Instant>(until, now + kLongestSleep);
  if (awaits_gpu_) {
    punctual.emplace();
    until = std::min(until, now + nap_after(now - since));
  }
  base::futex_wait_any(words_, until);
}

}  // namespace evring::client
