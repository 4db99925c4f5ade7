#pragma once

#include "daemon/arena/hosted_arena.hpp"
#include "daemon/failure/breaker.hpp"

namespace evring::daemon {

// Schedules a break for each event with a wait that has passed its break_after, and returns when to
// call again. A wait with the default deadline breaks only a deserted event (see DesertionCheck).
// The table of waiters is read only when the earliest deadline has come.
Instant enforce_deadlines(HostedArena& arena, Instant now, Breaker& breaker);

}  // namespace evring::daemon
