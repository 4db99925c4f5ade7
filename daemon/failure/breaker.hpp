#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "daemon/arena/arenas.hpp"
#include "daemon/failure/broken_event_cache.hpp"
#include "daemon/os/log.hpp"
#include "shm/breaking.hpp"

namespace evring::daemon {

// How many events have broken, by cause.
using BreakCounts = std::map<base::Code, std::uint64_t>;

// Breaks a domain's events, in two steps: callers schedule breaks, and break_scheduled() then does
// them all together. Each step is stored in the rings, so it can take over at any point from a
// daemon that died.
class Breaker {
 public:
  Breaker(const DomainEnvironment& environment, Arenas& arenas, ThrottledLog& log)
      : environment_(environment), arenas_(arenas), log_(log) {}

  // Stores the report in the ring, unless an earlier one is there.
  void schedule_break(const Pin& event, const shm::Report& report);
  // Schedules a break if a client has asked for one. If the event's last producer has left, it is
  // scheduled once its pending records have completed.
  // With `awaits_report`, the client that asked gets a moment to finish writing down why.
  void examine(const Pin& event, bool awaits_report = true);
  // Examines the rings that clients have flagged in Block::attention. It looks in the
  // regions that they have named, and in those given.
  void examine_flagged(HostedArena& arena, std::uint64_t regions = 0);

  // Marks the scheduled events and the rest of their groups as broken, shuts their holders' gates,
  // and only then releases any waiter, so that none can run on unaware of the failure.
  void break_scheduled();

  // The last step of break_scheduled(), which may be repeated.
  void release(const Pin& event);

  // Does the breaks that have had to wait, and looks after retired rings. Returns when to call
  // again.
  Instant poll(Instant now);

  [[nodiscard]] const BreakCounts& counts() const noexcept { return counts_; }
  [[nodiscard]] BrokenEventCache& broken_events() noexcept { return broken_events_; }

 private:
  // An event with no producer left. It breaks once the records up to `last` have completed.
  struct Orphan {
    Pin event;
    std::uint64_t last;
    Instant since;
  };

  // An event whose break has been asked for by a client that is still writing down why. That
  // client wakes the daemon when it has done so, unless it is stopped or dies.
  struct Unreported {
    Pin event;
    Instant until;
  };

  void schedule_groups();
  void schedule_members(HostedArena& arena, std::uint64_t hash,
                        const std::map<std::string, shm::Report>& reports);
  void shut_gates_of_holders();
  Instant poll_unreported(Instant now);
  Instant poll_orphans(Instant now);

  const DomainEnvironment& environment_;
  Arenas& arenas_;
  ThrottledLog& log_;
  std::map<Pin::Key, Pin> scheduled_;
  std::map<Pin::Key, Orphan> orphans_;
  std::map<Pin::Key, Unreported> unreported_;
  BreakCounts counts_;
  BrokenEventCache broken_events_;
};

}  // namespace evring::daemon
