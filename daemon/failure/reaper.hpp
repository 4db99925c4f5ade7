#pragma once

#include <cstdint>

#include "daemon/arena/hosted_arena.hpp"
#include "daemon/failure/breaker.hpp"

namespace evring::daemon {

// Breaks the events on which a dead client had an unfinished record.
void schedule_breaks_for_dead_client(HostedArena& arena, std::uint32_t client, Breaker& breaker);

// Takes back all that a dead client held, and frees its slot last, so that a daemon that dies
// halfway leaves the job to the next. Its owing must have been carried out.
void reclaim(HostedArena& arena, std::uint32_t client, Breaker& breaker);

// Breaks the event of a RecordEvent that the last daemon did not live to finish.
void schedule_break_for_dead_daemon(HostedArena& arena, Breaker& breaker);

}  // namespace evring::daemon
