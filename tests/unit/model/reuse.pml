/* One ring, several events: holds, reuse, stale handles, late writes and late waits.
 *
 * A recorder opens any handle that was ever exported, records on the host or a stream, may abort,
 * and closes. A creator makes and closes one event after another. Either may be killed. The third
 * client is a consumer, which opens any handle, enqueues a wait and closes; or, with -DRIVAL, a
 * second creator. The consumer is the weakest that an arena must serve, one of libevring 0.1: it has
 * no gate, and a kernel behind its wait reads the outcome with no hold on the ring. */
#define CLIENTS 3
#define HOLDERS 0
#define PRODUCERS 0
#ifndef EVENTS
#define EVENTS 2
#endif
#ifdef RIVAL
#define CREATORS 2
#else
#define CREATORS 1
#endif
#define MORTAL me <= CREATORS
#define MAY_RECORD !enough
#include "shm.h"

byte handles[EVENTS] = 1, exported = 1;
byte recorded_on; /* the truth: the recorder's event */
byte resting = 7; /* a bit for each client that is between calls */
#define WORKS resting = resting & ~BIT(me)
#define RESTS resting = resting | BIT(me)

#define HAS_COMPLETED(event) (event != recorded_on || (made[0] == worked[0] && !was_late))

/* Holds::open(). It leaves the base in b, or 0 if the event is finished or has expired. */
inline open(r) {
  atomic { !enough -> select(v : 0 .. exported - 1); n = handles[v]; v = 0; WORKS };
  STORE(HOLD(r));
  secure(r);
  if
  :: atomic { b == n -> n = 0 }
  :: b != n ->
     STORE(LET_GO(r, me); b = 0);
     LOAD(CHECK(never_lie, n <= R.lost_base || HAS_COMPLETED(n)); n = 0) /* require_finished() */
  fi
}

inline close(r) { STORE(CHECK(identity, R.base == b); LET_GO(r, me); b = 0) }

active proctype Recorder() {
  LOCALS(0);
  open(0);
  if
  :: atomic { b -> recorded_on = b };
between_calls:
     do
     :: record_on_stream(0)
     :: record_on_host(0)
     :: abort_event(0)
     :: close(0); break
     od
  :: else
  fi;
  RESTS;
  DIE;
died:
  RESTS
}

active [CREATORS] proctype Creator() {
  LOCALS(0);
  do
  :: atomic { !enough && exported < EVENTS -> HOLD(0); WORKS };
     try_create(0);
     if
     :: atomic { b -> CHECK(identity, b > handles[exported - 1]);
                      if :: exported < EVENTS -> handles[exported] = b; exported++ :: else fi };
        close(0)
     :: !b -> STORE(LET_GO(0, me))
     fi;
     RESTS
  od;
died:
  RESTS
}

byte awaited, awaited_on;

#ifndef RIVAL
active proctype Consumer() {
  LOCALS(0);
  open(0);
  if
  :: atomic { b && ring[0].write > b -> awaited = ring[0].write; awaited_on = b }; close(0)
  :: atomic { b -> awaited = ring[0].write + MAX_AHEAD; awaited_on = b; RESTS };
     ring[0].phase == RELEASED; /* Its deadline keeps the hold. */
     ring[0].lost_base = MAX(ring[0].lost_base, b); /* So far ahead, it was never made. */
     close(0)
  :: !b
  fi;
died:
  RESTS
}
#endif

#include "daemon.h"
#include "gpu.h"

/* Behind the consumer's wait. Nobody may be holding the ring by now. */
bool has_run;
active proctype Kernel() { /* has_failed_without_hold() */
  bool failed, reused;
  awaited && ring[0].signals[0] >= awaited;
  failed = NOT(ring[0].inverted_done[0]) < awaited;
  reused = ring[0].floor >= awaited;
  atomic {
    failed = failed || (reused && ring[0].lost_base >= awaited_on);
    CHECK(never_lie, failed || (awaited_on == recorded_on && WORKED(0, awaited)));
    CHECK(innocent, !failed || !WORKED(0, awaited) || ring[0].lost_base >= awaited_on ||
                    ring[0].phase == MARKED);
    has_run = true; failed = false; reused = false
  }
}

active proctype Judge() {
  do
  :: atomic { !enough && Daemon@idle && resting == 7 -> enough = true }
  :: atomic { timeout ->
              if
              :: awaited > ring[0].write && !overdue -> overdue = awaited_on
              :: else ->
                 CHECK(released, !awaited || has_run);
                 CHECK(released, ring[0].holders == 0 && !ring[0].pinned);
                 CHECK(released, ring[0].cause == 0 || ring[0].phase == RELEASED);
                 break
              fi }
  od
}
