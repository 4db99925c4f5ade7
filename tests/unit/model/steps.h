/* What the models share: their bounds, how a process steps and dies, and how a check fails.
 *
 * A model sets CLIENTS and declares that many processes first, so that a client's number is its
 * _pid. Only clients 0 and 1 make records. */

#ifndef RINGS
#define RINGS 1
#endif
#ifndef SLOTS
#define SLOTS 1 /* kSlots: 1 or 2 */
#endif
#ifndef RECORDS
#define RECORDS 1 /* on each event */
#endif
#ifndef FAULTS
#define FAULTS 1 /* kills and aborts of clients, in all */
#endif
#define MAX_AHEAD 2

#define me _pid
#define DAEMON CLIENTS
#define BIT(i) (1 << (i))
#define MAX(x, y) ((x) > (y) -> (x) : (y))

#if RINGS == 1
#define EACH_RING(f) f(0)
#else
#define EACH_RING(f) f(0); f(1)
#endif
#if SLOTS == 1
#define EACH_SLOT(f, x) f(x, 0)
#else
#define EACH_SLOT(f, x) f(x, 0); f(x, 1)
#endif

/* These are never written. They put a name into the message of a failed assertion. */
hidden byte never_early, never_lie, never_unchecked, stable, released, innocent, identity,
  only_rise;
#define CHECK(name, holds) assert(name || (holds))

/* Polling is written as blocking. Waiters must have been released once nothing can move any more,
 * which is Promela's `timeout`. `enough` ends new calls and faults, or one could hide a hang. */
bool enough;
byte faults;
#define MAY_FAULT (!enough && faults < FAULTS)

/* The daemon may die any number of times, unless a model sets RESTARTS. */
#ifdef RESTARTS
byte restarts;
#define MAY_RESTART (!enough && restarts < RESTARTS)
#define COUNT_RESTART restarts++
#else
#define MAY_RESTART !enough
#define COUNT_RESTART skip
#endif

/* Client::life */
#define ALIVE 0
#define DEAD 1
#define VACATED 2
byte life[CLIENTS];

/* What the daemon knows outside the arena, and so forgets. */
local byte scheduled[RINGS]; /* The base of an event that it is about to break */
local byte orphan[RINGS]; /* The last position of an event whose producers have all left */
local bool raising[RINGS]; /* A retired ring, whose signals it keeps raising */
local byte landed[RINGS]; /* Its slots on which it has seen the last write of a GPU */
local byte reaping; /* 1 + a client whose unfinished records have had their breaks scheduled */

/* Every process has these: a position, a base, and two scratch values. They are cleared after use,
 * since a stale value would only multiply the states. */
#define LOCALS(first_base) byte n, v, b = first_base; bool ok

inline die() {
  n = 0; b = 0; v = 0; ok = false;
  if
  :: me == DAEMON ->
     COUNT_RESTART;
     scheduled[0] = 0; orphan[0] = 0; raising[0] = false; landed[0] = 0; reaping = 0;
     scheduled[RINGS - 1] = 0; orphan[RINGS - 1] = 0; raising[RINGS - 1] = false;
     landed[RINGS - 1] = 0
  :: else -> life[me] = DEAD; faults++
  fi
}

/* LOAD and STORE are one access to shared memory each, with whatever is local or only for the
 * checks. A process may die before any store; dying before a load would leave nothing different. */
#define MAY_DIE (me == DAEMON -> MAY_RESTART : MAY_FAULT && (MORTAL))
#define DIE_IF(c) atomic { (c) && MAY_DIE -> die(); goto died }
#define DIE DIE_IF(true)
#define LOAD(...) atomic { __VA_ARGS__ }
#define STORE(...) if :: atomic { __VA_ARGS__ } :: DIE fi
#define STORE_IF(c, ...) if :: atomic { (c) -> __VA_ARGS__ } :: DIE_IF(c) :: !(c) fi

/* Steps that a model may take as one, if they are not its subject. Deaths still cut them short. */
#ifndef DETAIL
#define DETAIL(steps) steps
#endif
