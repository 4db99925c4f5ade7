// Cleans up after a process that has died.
#pragma once

#include <cstdint>

#include "daemon/arena/pin.hpp"
#include "daemon/failure/breaker.hpp"

namespace evring::daemon {

// Schedules a break for each event on which a dead client had an unfinished record.
void schedule_breaks_for_dead_client(HostedArena& arena, std::uint32_t client, Breaker& breaker);

// Takes back all that a dead client held, and frees its slot last, so that a daemon that dies
// halfway leaves the job to the next. The breaks scheduled for it must have been done.
void reclaim(HostedArena& arena, std::uint32_t client, Breaker& breaker);

// Schedules a break if the last daemon died halfway through a RecordEvent call.
void schedule_break_for_dead_daemon(HostedArena& arena, Breaker& breaker);

}  // namespace evring::daemon
