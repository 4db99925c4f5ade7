/* Sleepers and the futex words.
 *
 * Two recorders make a record each, on the host or on a stream, and the first may be killed. A
 * thread sleeps for each record, perhaps before it is made; with -DALONE, only for the second. With
 * -DWATCHER that one sleeps on Header::activity. A sleeper's death leaves nothing to undo. No sleep
 * has a timeout, except the naps for a GPU's write. */
#define CLIENTS 4
#define SLOTS 2
#define RECORDS 2
#define HOLDERS 15
#define PRODUCERS 0
#define SLEEPERS
#define DETAIL(steps) atomic { steps }
#define MORTAL me == 0
#define RESTS(c) (Recorder[c]@between_calls || (finished & BIT(c)) != 0)
#define MAY_RECORD (!enough && ring[0].write == 1 + me) /* Racing claims are records.pml's. */
#ifndef RESTARTS
#define RESTARTS 1 /* Each can wake again, and the count in the word must stay finite. */
#endif
byte finished; /* a bit for each client */
#include "shm.h"

active [2] proctype Recorder() {
  LOCALS(1);
between_calls:
  if
  :: record_on_host(0)
  :: record_on_stream(0)
  fi;
died:
  finished = finished | BIT(me)
}

#ifdef WATCHER
#define WATCHES (me == 3)
#else
#define WATCHES false
#endif
#ifdef ALONE
#define SLEEPS(c) ((c) == 3)
#else
#define SLEEPS(c) true
#endif
#define IS_OVER (DONE(0, SLOT(n)) >= n || ring[0].phase == RELEASED) /* outcome_of() */
#define IS_QUEUED (((on_wakes | on_activity) & BIT(me)) != 0)

/* await() in host_wait.cpp. A watcher is a thread that waits for many rings, or the daemon's. */
active [2] proctype Sleeper() {
  byte word, n = me;
  bool ok;
  SLEEPS(me);
  do
  :: if
     :: atomic { !WATCHES -> ring[0].wakes = ring[0].wakes | SLEEPING; word = ring[0].wakes }
     :: LOAD(WATCHES -> word = activity); ring[0].wakes = ring[0].wakes | WATCHED
     fi;
     if
     :: LOAD(IS_OVER -> word = 0; finished = finished | BIT(me); break)
     :: !IS_OVER
     fi;
     LOAD(ok = LAST_ON_GPU(0) >= n);
     atomic { /* futex_wait() */
       if
       :: !WATCHES && ring[0].wakes == word -> on_wakes = on_wakes | BIT(me)
       :: WATCHES && activity == word -> on_activity = on_activity | BIT(me)
       :: else
       fi;
       word = 0
     };
     atomic { !IS_QUEUED || (ok && IS_OVER) ->
              on_wakes = on_wakes & ~BIT(me); on_activity = on_activity & ~BIT(me); ok = false }
  od
}

#include "daemon.h"
#include "gpu.h"

#define IS_SERVED(c) \
  (!SLEEPS(c) || (finished & BIT(c)) != 0 || (c > ring[0].write && !ring[0].no_more_claims))

active proctype Judge() {
  atomic { Daemon@idle && RESTS(0) && RESTS(1) -> enough = true };
  atomic { timeout -> CHECK(released, IS_SERVED(2) && IS_SERVED(3)) }
}
