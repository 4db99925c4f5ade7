/* One event: racing claims, records that finish in any order, deaths, and the break.
 *
 * Two recorders make stream records and promises, abort, and are killed. With -DWAITER they take
 * turns to claim, and a third client asks for one record's outcome again and again. */
#define CLIENTS 3
#define SLOTS 2
#define HOLDERS 7
#define PRODUCERS 0
#define MORTAL me < 2 && me <= faults /* They are alike, so the first death may as well be 0's. */
#define RESTS(c) (Recorder[c]@between_calls || life[c] != ALIVE)
#ifdef WAITER
#define MAY_RECORD (!enough && (ring[0].write - 1) % 2 == me)
#else
#define MAY_RECORD (!enough && streams[me].length < 3)
#endif
#include "shm.h"

byte promised[2]; /* a bit for each position */

active [2] proctype Recorder() {
  LOCALS(1);
between_calls:
  do
  :: record_on_stream(0)
  :: claim(0, HOST);
     STORE(promised[me] = promised[me] | BIT(n); n = 0)
  :: abort_event(0)
  :: DIE
  od;
died:
  false
}

active proctype Waiter() {
  LOCALS(1);
  byte seen = PENDING;
#ifdef WAITER
  atomic { select(n : 2 .. RECORDS + 1) };
  do
  :: atomic { !enough -> skip };
     outcome_of(0);
     atomic {
       CHECK(never_lie, v != COMPLETED || WORKED(0, n));
       CHECK(stable, seen == PENDING || v == seen);
       seen = v; v = 0
     }
  od;
#endif
died:
  false
}

#include "daemon.h"
#include "gpu.h"

#define KEEP(c, position) \
  atomic { life[c] == ALIVE && (promised[c] & BIT(position)) != 0 -> \
           promised[c] = promised[c] & ~BIT(position); COMPLETE(c, position) }
#define KEEP_ANY(c) if :: KEEP(c, 2) :: KEEP(c, 3) :: KEEP(c, 4) :: KEEP(c, 5) fi

/* Other threads of the recorders. A host record is a promise that is kept at once. */
active proctype Promises() {
  do
  :: KEEP_ANY(0)
  :: KEEP_ANY(1)
  od
}

#define ANY(f) (f(2) || f(3) || f(4) || f(5))
#define PASSES(position) (ring[0].signals[SLOT(position)] >= position)
/* A stream that waits for a record runs on only after its work, or once the failure shows. */
#define EARLY(position) (PASSES(position) && !WORKED(0, position) && ring[0].phase != RELEASED)
/* What has_failed_without_hold() would say behind that wait. */
#define LIES(position) \
  (PASSES(position) && !WORKED(0, position) && NOT(ring[0].inverted_done[SLOT(position)]) >= position)
#define STUCK(position) (position <= ring[0].write && !PASSES(position))

active proctype Judge() {
  do
  :: atomic { ANY(EARLY) -> CHECK(never_early, false) }
  :: atomic { ANY(LIES) -> CHECK(never_lie, false) }
  :: atomic { !enough && Daemon@idle && RESTS(0) && RESTS(1) -> enough = true }
  :: atomic { timeout ->
              CHECK(released, !ANY(STUCK));
              CHECK(released, ring[0].cause == 0 || (ring[0].phase == RELEASED && !IS_LOW(0)));
              CHECK(innocent, ring[0].cause == 0 || faults);
              break }
  od
}
