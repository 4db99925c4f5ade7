/* shm/ and the steps of client/ around it, function by function and with the same names. */
#include "steps.h"

#define INTACT 0
#define MARKED 1
#define RELEASED 2

#define LOST 1
#define CLOSED 2
#define ABORTED 3

#define SLEEPING 1
#define WATCHED 2

/* Each ring starts with an event of base 1. */
typedef Ring {
  byte base = 1; bool reusing; /* tag */
  byte write = 1; bool no_more_claims, on_gpu; /* write */
  bool pinned, retired; /* daemon_holds */
  byte earlier_on_gpu, wakes, phase, cause, departure, lost_base, floor;
  byte signals[SLOTS];
  byte inverted_done[SLOTS];
  byte holders = HOLDERS;
  byte producers = PRODUCERS;
  bool attention /* its bit in Block::attention */
}
Ring ring[RINGS];
#define R ring[r]
#define SLOT(position) ((position) % SLOTS)
#define NOT(value) (255 - (value))
/* last_on_gpu() as one step: a later `earlier_on_gpu` is also a later answer. */
#define LAST_ON_GPU(r) (ring[r].on_gpu -> ring[r].write : ring[r].earlier_on_gpu)
#define TOP(r) (ring[r].write + MAX_AHEAD)

/* Client c has one ledger, and one stream, for ring RING_OF(c). */
byte ledgers[2 * SLOTS];
#define CLAIMS(c, s) ledgers[(c) * SLOTS + (s)]
#define RING_OF(c) ((c) % RINGS)
typedef Stream { byte position[3]; bool behind[3]; byte length }
Stream streams[2];

/* The truth, for the checks. */
byte owed[2]; /* records that a client is claiming or has not completed */
short made[RINGS]; /* a bit for each position that has been claimed */
bool was_late; /* whether some record finished after its slot had settled */
short worked[RINGS]; /* a bit for each position whose work has been done */
#define WORKED(r, position) ((worked[r] & BIT(position)) != 0)

/* ---- Outcomes -------------------------------------------------------------------------------- */

#define PENDING 0
#define COMPLETED 1
#define FAILED 2

inline settle(r, s) {
  if
  :: R.inverted_done[s] != 0
  :: LOAD(R.inverted_done[s] == 0 -> v = NOT(R.signals[s]));
     STORE(R.inverted_done[s] = (R.inverted_done[s] == 0 -> v : R.inverted_done[s]); v = 0)
  fi
}

/* Leaves the outcome of record n in v. */
inline outcome_of(r) {
  LOAD(ok = R.signals[SLOT(n)] >= n);
  if
  :: LOAD(R.phase == INTACT -> v = (ok -> COMPLETED : PENDING); ok = false)
  :: LOAD(R.phase != INTACT -> ok = R.phase == RELEASED);
     settle(r, SLOT(n));
     LOAD(v = (NOT(R.inverted_done[SLOT(n)]) >= n -> COMPLETED : (ok -> FAILED : PENDING)); ok = false)
  fi
}

/* count_unfinished() != 0, as one step: wherever it decides anything, its slots can only finish. */
#define DONE(r, s) (ring[r].phase == INTACT || ring[r].inverted_done[s] == 0 \
                    -> ring[r].signals[s] : NOT(ring[r].inverted_done[s]))
#define IS_OPEN(r, from, position) ((position) > (from) && DONE(r, SLOT(position)) < (position))
#define UNFINISHED(r, from, last) (IS_OPEN(r, from, last) || IS_OPEN(r, from, (last) + 1 - SLOTS))

/* ---- Waking: only sleep.pml has sleepers ----------------------------------------------------- */

#ifdef SLEEPERS
byte activity; /* Header::activity */
byte on_wakes, on_activity; /* the kernel's futex queues: a bit for each client */

inline wake(r, flags) {
  STORE(v = (R.wakes | flags) & (SLEEPING | WATCHED); R.wakes = (R.wakes | SLEEPING | WATCHED) + 1);
  STORE_IF(v & SLEEPING, on_wakes = 0; v = v & WATCHED);
  STORE_IF(v & WATCHED, activity++);
  STORE_IF(v & WATCHED, on_activity = 0; v = 0)
}

inline notify(r) {
  if
  :: (R.wakes & (SLEEPING | WATCHED)) != 0 -> wake(r, 0)
  :: (R.wakes & (SLEEPING | WATCHED)) == 0
  fi
}
#else
#define wake(r, flags)
#define notify(r)
#endif

/* ---- Recording ------------------------------------------------------------------------------- */

#define HOST 0
#define GPU 1
#define IS_SLOT_BUSY(r) (n - b > SLOTS && ring[r].signals[SLOT(n)] < n - SLOTS)

/* One attempt, which leaves the position in n. If the ring is full or the swap is lost, the caller
 * is back at its label `between_calls`. */
#define REFUSED owed[me]--; n = 0; v = 0; goto between_calls
inline claim(r, recorder) {
  LOAD(MAY_RECORD && !R.no_more_claims && R.write - b < RECORDS -> n = R.write + 1; v = R.on_gpu; owed[me]++);
  if
  :: recorder == GPU
  :: LOAD(recorder == HOST && IS_SLOT_BUSY(r) -> REFUSED)
  :: recorder == HOST && !IS_SLOT_BUSY(r) -> STORE_IF(v, R.earlier_on_gpu = MAX(R.earlier_on_gpu, n - 1))
  fi;
  STORE(v = CLAIMS(me, SLOT(n)); CLAIMS(me, SLOT(n)) = n);
  if
  :: DIE
  :: atomic { !R.no_more_claims && R.write == n - 1 ->
       R.write = n; R.on_gpu = recorder == GPU; made[r] = made[r] | BIT(n); v = 0 }
  :: R.no_more_claims || R.write != n - 1 -> STORE(CLAIMS(me, SLOT(n)) = v; REFUSED)
  fi
}

#define FINISH(c, position) \
  worked[RING_OF(c)] = worked[RING_OF(c)] | BIT(position); owed[c]--; \
  was_late = was_late || ring[RING_OF(c)].inverted_done[SLOT(position)] != 0
#define COMPLETE(c, position) \
  FINISH(c, position); \
  ring[RING_OF(c)].signals[SLOT(position)] = MAX(ring[RING_OF(c)].signals[SLOT(position)], position)

inline record_on_host(r) {
  DETAIL(claim(r, HOST));
  STORE(COMPLETE(me, n); n = 0);
  notify(r)
}

#define MINE streams[me]
inline enqueue_record(r) {
  STORE(MINE.position[MINE.length] = n; MINE.behind[MINE.length] = IS_SLOT_BUSY(r);
        MINE.length++; n = 0)
}

inline record_on_stream(r) {
  DETAIL(claim(r, GPU));
  enqueue_record(r);
  notify(r)
}

/* ---- Tenancy --------------------------------------------------------------------------------- */

#define HOLD(r) ring[r].holders = ring[r].holders | BIT(me)
#define LET_GO(r, c) ring[r].holders = ring[r].holders & ~BIT(c)

inline secure(r) { STORE(R.reusing = false; b = R.base) }

#define GIVE_UP_IF(c) if :: LOAD(c -> b = 0; n = 0; ok = false; break) :: !(c) fi
#define GIVE_UP_IF_HELD(r) \
  GIVE_UP_IF(ring[r].pinned || ring[r].retired); GIVE_UP_IF((ring[r].holders & ~BIT(me)) != 0)

/* Leaves the new base in b, or 0. */
inline try_create(r) {
  do
  :: GIVE_UP_IF_HELD(r); /* by another creator */
     STORE(R.reusing = true; b = R.base);
     GIVE_UP_IF_HELD(r); /* by an opener */
     if /* has_work_left() */
     :: R.cause != 0 -> GIVE_UP_IF(R.phase != RELEASED)
     :: LOAD(R.cause == 0 -> ok = true);
        LOAD(n = (R.no_more_claims -> 0 : R.write); ok = false);
        GIVE_UP_IF(n && R.departure != 0);
        GIVE_UP_IF(n && UNFINISHED(r, b, n))
     fi;
     LOAD(ok = R.no_more_claims; n = R.write + (R.no_more_claims -> MAX_AHEAD : 0) + 1);
     if
     :: DIE
     :: atomic { R.reusing && R.base == b -> R.reusing = false; R.base = n; b = n; n = 0 }
     :: LOAD(!R.reusing || R.base != b -> b = 0; n = 0; ok = false; break)
     fi;
     if /* reset() */
     :: ok ->
        STORE(R.floor = b - 1);
        STORE(R.departure = 0);
        STORE(R.cause = 0);
        STORE(R.phase = INTACT);
        STORE(R.inverted_done[0] = 0; ok = false)
     :: else
     fi;
     STORE(R.write = b; R.no_more_claims = false; R.on_gpu = false);
     break
  od
}

/* ---- Breaking -------------------------------------------------------------------------------- */

#define REQUEST_BREAK(r, why) ring[r].cause = (ring[r].cause == 0 -> why : ring[r].cause)

inline wake_daemon(r) { STORE(R.attention = true) }

inline abort_event(r) {
  atomic { MAY_FAULT && me == 0 && R.cause == 0 -> faults++; REQUEST_BREAK(r, ABORTED) };
  wake_daemon(r)
}

inline withdraw_producer(r, c, why) {
  STORE(R.departure = why);
  STORE(R.producers = R.producers & ~BIT(c))
}

inline mark_broken(r) {
  STORE(R.no_more_claims = true);
  STORE(R.phase = MAX(R.phase, MARKED));
  EACH_SLOT(settle, r);
  STORE_IF(UNFINISHED(r, scheduled[r], LAST_ON_GPU(r)), R.retired = true)
}

/* Without its entry in the log, which losses.pml has. */
inline log_loss(r) {
  STORE_IF(UNFINISHED(r, scheduled[r], R.write), R.lost_base = MAX(R.lost_base, scheduled[r]))
}

/* Only chain.pml has gates: one for each client, which numbers its only wait WAIT_NUMBER. */
#ifdef GATES
#define WAIT_NUMBER 101
#define GATE_OPEN 200
#define IS_SHUT(value) ((value) != 0 && (value) < WAIT_NUMBER - 1)
byte gates[CLIENTS];

inline shut_gates(c) {
  LOAD(v = gates[c]);
  STORE_IF(v != 0, gates[c] = (IS_SHUT(v) -> v + 1 : 1); v = 0)
}
#endif

#define IS_LAST_ON_GPU(r, s) \
  (ring[r].signals[s] <= LAST_ON_GPU(r) && ring[r].signals[s] + SLOTS > LAST_ON_GPU(r))
inline raise_signal(r, s) {
  STORE(landed[r] = landed[r] | (R.retired && IS_LAST_ON_GPU(r, s) -> BIT(s) : 0); R.signals[s] = TOP(r))
}

/* have_all_writes_landed(). Here a stream always waits for a busy slot, as if each record had a
 * stream of its own. */
#define HAS_LANDED(r, position) \
  (!IS_OPEN(r, ring[r].base, position) || \
   ((landed[r] & BIT(SLOT(position))) != 0 && !IS_OPEN(r, ring[r].base, (position) - SLOTS)))
#define ALL_LANDED(r) (HAS_LANDED(r, LAST_ON_GPU(r)) && HAS_LANDED(r, LAST_ON_GPU(r) + 1 - SLOTS))

inline release_waiters(r) {
  STORE(R.phase = RELEASED);
  EACH_SLOT(raise_signal, r);
  wake(r, (SLEEPING | WATCHED))
}
