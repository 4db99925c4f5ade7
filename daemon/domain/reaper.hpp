#pragma once

#include <cstdint>

#include "daemon/domain/breaker.hpp"
#include "daemon/domain/hosted_arena.hpp"

namespace evring::daemon {

// Breaks the events on which a dead client had an unfinished record.
void doom_debts(HostedArena& arena, std::uint32_t client, Breaker& breaker);

// Takes back all that a dead client held, and frees its slot last, so that a daemon that dies
// halfway leaves the job to the next. Its debts must have been carried out.
void reclaim(HostedArena& arena, std::uint32_t client, Breaker& breaker);

// Breaks the event of a RecordEvent that the last daemon did not live to finish.
void doom_daemon_debts(HostedArena& arena, Breaker& breaker);

}  // namespace evring::daemon
