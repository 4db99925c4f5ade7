#include "daemon/failure/deadlines.hpp"

#include "base/text.hpp"
#include "daemon/arena/wait_table.hpp"
#include "daemon/failure/desertion_check.hpp"
#include "shm/ring.hpp"
#include "shm/waiter.hpp"

namespace evring::daemon {
namespace {

// Nobody tells the daemon when a holder closes an event, so once a default deadline has passed, the
// daemon checks this often whether the event has become deserted.
constexpr auto kDesertionPoll = std::chrono::seconds(1);

std::string reason_for_break(const shm::WaitEntry& wait) {
  const std::string_view who = wait.kind == shm::kHostWaiter ? "the host" : "a stream";
  const std::uint64_t sequence = wait.position - wait.base;
  const base::Nanos limit =
      wait.break_at - std::clamp(wait.since, Instant(), std::max(wait.break_at, Instant()));
  if ((wait.flags & shm::kOnlyIfDeserted) == 0) {
    return shm::overdue_reason(who, sequence, limit);
  }
  return base::concat(who, " waited ahead for record ", sequence, " for over ",
                      base::seconds_text(limit),
                      ", and nobody is left to make it: the event has no producer, and every "
                      "process that has it open is waiting for it");
}

void schedule_break_if_pending(HostedArena& arena, std::uint32_t client, const shm::WaitEntry& wait,
                               Breaker& breaker) {
  const auto event = Pin::exactly(arena, wait.ring, wait.base);
  if (event && shm::outcome_of(*event->ring(), wait.position) == shm::Outcome::kPending) {
    breaker.schedule_break(*event, {base::Code::kAborted, reason_for_break(wait),
                                    shm::load(arena.memory->client(client).identity)});
  }
}

}  // namespace

Instant enforce_deadlines(HostedArena& arena, Instant now, Breaker& breaker) {
  shm::Header& header = arena.memory->header();
  if (const std::int64_t due = header.next_break_at.load(); due == 0 || base::from_ns(due) > now) {
    return due == 0 ? base::kNever : base::from_ns(due);
  }
  header.next_break_at.store(0);
  Instant next = base::kNever;
  DesertionCheck desertion(arena);
  for_each_wait(arena, [&](std::uint32_t client, std::uint32_t, const shm::WaitEntry& wait) {
    if (wait.break_at > now) {
      next = std::min(next, wait.break_at);
    } else if ((wait.flags & shm::kOnlyIfDeserted) == 0 || desertion.is_deserted(wait)) {
      schedule_break_if_pending(arena, client, wait, breaker);
    } else {
      next = std::min(next, now + kDesertionPoll);
    }
  });
  shm::announce_break_at(header, next);
  return next;
}

}  // namespace evring::daemon
