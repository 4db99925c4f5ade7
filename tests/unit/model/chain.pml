/* A chain of three processes with no group: the gates, and how a failure flows downstream.
 *
 * The source records on ring 0. The middle records on ring 1, makes its stream wait for the source,
 * and records again behind that wait. The sink's stream waits for that second record. The source
 * may abort, it and the middle may be killed, and each waiter may or may not take charge of a
 * failure. Everybody holds both rings, so each break shuts all gates.
 *
 * Two flags make the search short. -DNO_SINK leaves the sink out. With -DLATE_KILL the only fault is
 * the source's death, once the middle's stream has nothing left but its wait and the last record. */
#define CLIENTS 3
#define RINGS 2
#define RECORDS 2
#define HOLDERS 7
#define PRODUCERS 0
#define GATES
#ifdef LATE_KILL
#define MORTAL me == 0 && streams[1].position[0] == 3
#else
#define MORTAL me < 2
#endif
#define MAY_RECORD (me == 1 || (!enough && ring[0].write == 1))
#define DETAIL(steps) atomic { steps }
#include "shm.h"
#include "guard.h"

/* How far a stream's wait has come. */
#define UNMADE 0
#define REFUSED_AT_ONCE 1 /* The call has told of the failure, and enqueued nothing. */
#define LOGGED 2
#define AT_SIGNAL 3
#define AT_GATE 4
#define PASSED 5
byte waits[CLIENTS];

bool is_sound[CLIENTS] = true; /* the truth: whether the work behind the wait found its input */
#define HAS_INPUT(c) (WORKED(INPUT(c), AWAITED(c)) && is_sound[(c) - 1])

#ifdef NO_SINK
#define MAY_WAIT (me == 1 && ring[1].write >= AHEAD)
#else
#define MAY_WAIT (ring[1].write >= AHEAD)
#endif

/* wait_for_one(), up to the call to the driver. */
inline begin_wait() {
  atomic {
    MAY_WAIT && waits[me] == UNMADE && ring[INPUT(me)].write >= AWAITED(me) ->
    OUTCOME(INPUT(me), AWAITED(me));
    CHECK(never_lie, v != COMPLETED || HAS_INPUT(me));
    waits[me] = (v == PENDING -> LOGGED : (v == COMPLETED -> PASSED : REFUSED_AT_ONCE)); v = 0
  };
  if :: waits[me] == LOGGED -> log_waits() :: else fi
}

active proctype Source() {
  LOCALS(1);
between_calls:
  do
  :: record_on_stream(0)
#ifndef LATE_KILL
  :: abort_event(0)
#endif
  :: DIE
  od;
died:
  false
}

#define MAY_RECORD_AFTER(last) (me == 1 && ring[1].write == last && !ring[1].no_more_claims)

/* The middle and the sink. */
active [2] proctype Waiter() {
  LOCALS(1);
  GUARD_LOCALS;
  bool must_enqueue;
between_calls:
  do
  :: atomic { MAY_RECORD_AFTER(1) -> record_on_stream(1) }
  :: begin_wait()
  :: atomic { waits[me] == LOGGED && !must_review -> waits[me] = AT_SIGNAL }
  :: atomic { MAY_RECORD_AFTER(AHEAD) && waits[me] >= AT_SIGNAL && !G.is_stopped ->
              claim(1, GPU); log_record(); must_enqueue = ok; ok = false; n = 0 }
  :: atomic { must_enqueue -> must_enqueue = false; n = BEHIND; enqueue_record(1) }
  :: review()
  :: stop_unchecked_work()
  :: DIE
  od;
died:
  false
}

#define MAY_RUN(c) (c == 0 || (!guards[1].is_stopped && (HEAD(1) == AHEAD || waits[1] == PASSED)))
#include "daemon.h"
#include "gpu.h"

#define IS_AT(c, place) \
  (waits[c] == place && !guards[c].is_stopped && (c == 2 || HEAD(1) != AHEAD))
inline pass_wait(c) {
  if
  :: atomic { IS_AT(c, AT_SIGNAL) && ring[INPUT(c)].signals[0] >= AWAITED(c) -> waits[c] = AT_GATE }
  :: atomic { IS_AT(c, AT_GATE) && gates[c] >= WAIT_NUMBER ->
              waits[c] = PASSED; is_sound[c] = HAS_INPUT(c);
              CHECK(never_unchecked, is_sound[c] || guards[c].is_in_charge || life[c] != ALIVE) }
  fi
}

active proctype StreamWaits() {
  do
  :: pass_wait(1)
  :: pass_wait(2)
  od
}

#define IS_STUCK(c) \
  (life[c] == ALIVE && !guards[c].is_stopped && (waits[c] == AT_SIGNAL || waits[c] == AT_GATE))
#define IS_PENDING(r) (ring[r].phase != RELEASED && DONE(r, 0) < ring[r].write && ring[r].write > 1)
#define IS_UNHARMED(c) (life[c] == ALIVE && !guards[c].is_stopped)

active proctype Judge() {
  do
  :: atomic { DONE(1, 0) >= BEHIND && !HAS_INPUT(2) -> CHECK(never_lie, false) }
  :: atomic { (MAY_FAULT || MAY_RESTART) && Daemon@idle -> enough = true }
  :: atomic { timeout ->
              CHECK(released, !IS_STUCK(1) && !IS_STUCK(2) && !IS_PENDING(0) && !IS_PENDING(1));
              /* The record ahead of a failed wait completes. */
              CHECK(innocent, !IS_UNHARMED(1) || DONE(1, 0) >= AHEAD);
              CHECK(innocent, faults || (!ring[1].cause && IS_UNHARMED(1) && IS_UNHARMED(2)));
              break }
  od
}
