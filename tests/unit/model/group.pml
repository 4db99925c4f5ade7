/* Two events of one group, and a producer.
 *
 * The producer of the first event may record, abort, close or be killed. A relay waits for that
 * record and then records on the second event: on a stream with no gate, which runs on whatever the
 * outcome, or on the host as soon as it has seen any outcome. */
#define CLIENTS 2
#define RINGS 2
#define GROUP
#define HOLDERS 3
#define PRODUCERS 1
#define MORTAL me == 0
#define MAY_RECORD (!enough || me == 1)
#include "shm.h"

bool closed;

active proctype Producer() {
  LOCALS(1);
between_calls:
  do
  :: record_on_stream(0)
  :: record_on_host(0)
  :: abort_event(0)
  :: atomic { !enough -> skip };
     withdraw_producer(0, me, CLOSED);
     wake_daemon(0);
     STORE(LET_GO(0, me));
     break
  :: DIE
  od;
died:
  closed = true
}

active proctype Relay() {
  LOCALS(1);
between_calls:
  if
  :: record_on_stream(1)
  :: atomic { ring[0].signals[0] >= 2 || ring[0].phase != INTACT -> n = 2 };
     outcome_of(0);
     if
     :: atomic { v != PENDING -> v = 0; n = 0 }; record_on_host(1)
     :: atomic { v == PENDING -> n = 0 }
     fi
  fi;
died:
  false
}

#define MAY_RUN(c) (c == 0 || ring[0].signals[0] >= 2)
#include "daemon.h"
#include "gpu.h"

#define SPREAD (ring[0].cause != 0 && ring[0].cause != CLOSED)
#define DOWNSTREAM_COMPLETED (DONE(1, 0) >= 2)

active proctype Judge() {
  do
  :: atomic { DOWNSTREAM_COMPLETED && !WORKED(0, 2) && SPREAD -> CHECK(never_lie, false) }
  :: atomic { !enough && Daemon@idle && (Producer@between_calls || closed) -> enough = true }
  :: atomic { timeout ->
              /* Nobody is left waiting for a producer that has gone. */
              CHECK(released, !closed || (ring[0].phase == RELEASED && !IS_LOW(0)));
              CHECK(released, !SPREAD || (ring[1].phase == RELEASED && !IS_LOW(1)));
              /* A clean close fails none of the producer's records, and does not spread. */
              CHECK(innocent, faults || (ring[0].lost_base == 0 && ring[1].cause == 0));
              break }
  od
}
