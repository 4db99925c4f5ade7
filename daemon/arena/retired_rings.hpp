#pragma once

#include <cstdint>
#include <deque>
#include <unordered_set>

#include "daemon/arena/domain_environment.hpp"
#include "shm/arena.hpp"
#include "shm/retirement.hpp"

namespace evring::daemon {

// An arena's broken rings that a GPU may still write to. It undoes such writes, and lets a ring be
// reused once the last has landed.
//
// The writes of a dead recorder mostly never land, and nothing says so. So that crashes cannot fill
// a domain, rings beyond a 64th of its limit are reused all the same, oldest first, after a minute.
class RetiredRings {
 public:
  explicit RetiredRings(const Limits& limits) : most_kept_(limits.events_per_domain / 64) {}

  // `landed` is what the release of the ring's waiters has found.
  void add(const shm::RingRef& ring, std::uint64_t base, shm::SlotSet landed, Instant now);

  // Returns when to call again.
  Instant poll(Instant now, bool is_arena_in_use);

  [[nodiscard]] std::size_t size() const noexcept { return oldest_first_.size(); }
  [[nodiscard]] bool empty() const noexcept { return oldest_first_.empty(); }

 private:
  struct Retired {
    shm::RingRef ring;
    std::uint64_t base;
    shm::SlotSet landed;
    Instant since;
  };

  [[nodiscard]] Instant next_look(Instant now, base::Nanos longest) const noexcept;
  void give_back(const Retired& retired);

  std::size_t most_kept_;
  std::deque<Retired> oldest_first_;
  std::unordered_set<std::uint32_t> indices_;
  Instant next_look_ = base::kNever;
};

}  // namespace evring::daemon
