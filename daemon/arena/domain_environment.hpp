// What a domain needs from the daemon around it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "daemon/config/limits.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {

using base::Instant;

// The memory that all domains' arenas may take together.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::uint64_t bytes) noexcept : total_(bytes), left_(bytes) {}

  [[nodiscard]] bool try_take(std::uint64_t bytes) noexcept {
    std::uint64_t left = left_.load();
    while (left >= bytes && !left_.compare_exchange_weak(left, left - bytes)) {
    }
    return left >= bytes;
  }

  void give_back(std::uint64_t bytes) noexcept { left_.fetch_add(bytes); }

  [[nodiscard]] std::uint64_t total() const noexcept { return total_; }
  [[nodiscard]] std::uint64_t used() const noexcept { return total_ - left_.load(); }
  [[nodiscard]] bool is_scarce() const noexcept { return left_.load() < total_ / 2; }

 private:
  std::uint64_t total_;
  std::atomic<std::uint64_t> left_;
};

// Keeps a list of the arenas that outlives the daemon, so that the next one knows what to expect.
class ArenaStore {
 public:
  virtual ~ArenaStore() = default;
  // Throws kAlreadyExists if another domain has the same memory.
  virtual void remember(const std::string& domain, const shm::Arena& arena) = 0;
  virtual void forget(const std::string& domain, const shm::ArenaId& id) = 0;
};

struct DomainEnvironment {
  std::string domain;  // Its name.
  Limits limits;
  MemoryBudget& memory;
  ArenaStore& store;
  // The arenas that the last daemon had, and how long their clients get to hand them back.
  std::vector<shm::ArenaId> awaited{};
  Instant recovery_ends{};
  std::function<Instant()> now = base::Clock::now;
};

// A GPU's write wakes nobody, so the daemon polls for it. This is the time of the next poll: the
// interval grows with the time `since` the polling began, up to `longest`.
inline Instant next_poll(Instant since, Instant now, base::Nanos longest) noexcept {
  return now + std::clamp<base::Nanos>((now - since) / 16, std::chrono::microseconds(200), longest);
}

}  // namespace evring::daemon
