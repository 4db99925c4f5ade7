#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "daemon/domain/arenas.hpp"
#include "daemon/domain/epitaphs.hpp"
#include "daemon/log.hpp"
#include "shm/breaking.hpp"

namespace evring::daemon {

// How many events have broken, by cause.
using BreakCounts = std::map<base::Code, std::uint64_t>;

// Breaks a domain's events. All it needs is in the rings, so it can take over at any point from a
// daemon that died.
class Breaker {
 public:
  Breaker(const Setting& setting, Arenas& arenas, ThrottledLog& log)
      : setting_(setting), arenas_(arenas), log_(log) {}

  // These two only take note. carry_out() acts.
  void doom(const Pin& event, const shm::Report& report);
  // Looks for a request to break the event, or the departure of its last producer.
  void examine(const Pin& event);

  // Marks the doomed events and their groups, shuts their holders' gates, and only then releases
  // any waiter.
  void carry_out();

  // The last step of carry_out(), which may be repeated.
  void release(const Pin& event);

  // Does what waits for a GPU, and returns when to call again.
  Instant poll(Instant now);

  [[nodiscard]] const BreakCounts& counts() const noexcept { return counts_; }
  [[nodiscard]] Epitaphs& epitaphs() noexcept { return epitaphs_; }

 private:
  // An event with no producer left. It breaks once the records up to `last` have completed.
  struct Orphan {
    Pin event;
    std::uint64_t last;
    Instant since;
  };

  void doom_groups();
  void shut_gates_of_holders();
  Instant poll_orphans(Instant now);

  const Setting& setting_;
  Arenas& arenas_;
  ThrottledLog& log_;
  std::map<Pin::Key, Pin> doomed_;
  std::map<Pin::Key, Orphan> orphans_;
  Instant next_raise_;
  BreakCounts counts_;
  Epitaphs epitaphs_;
};

}  // namespace evring::daemon
