#pragma once

#include "daemon/arena/hosted_arena.hpp"
#include "daemon/failure/breaker.hpp"

namespace evring::daemon {

// Dooms the events whose waits have passed their break_after, and returns when to call again. A
// default deadline spares its event for as long as somebody could still make the record.
// It reads the table of waiters only when the earliest deadline has come.
Instant enforce_deadlines(HostedArena& arena, Instant now, Breaker& breaker);

}  // namespace evring::daemon
