#pragma once

#include "daemon/domain/breaker.hpp"
#include "daemon/domain/hosted_arena.hpp"

namespace evring::daemon {

// Dooms the events whose waits ahead have passed their break_after, and returns when to call again.
// It reads the table of waiters only when the earliest deadline has come.
Instant enforce_deadlines(HostedArena& arena, Instant now, Breaker& breaker);

}  // namespace evring::daemon
