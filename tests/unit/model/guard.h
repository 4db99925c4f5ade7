/* client/guard/stream_guard.cpp and failed_waits.cpp, for a client with one stream and one wait.
 *
 * The guard's mutex keeps its reviews apart from the program's logging, so one process plays both
 * threads, and may review between any two of the program's steps. */

/* Client c waits for the last record of the client before it. */
#define INPUT(c) ((c) - 1)
#define AWAITED(c) ((c) + 1)
/* The middle's records on ring 1: its Predecessor, and the one behind its wait. */
#define AHEAD 2
#define BEHIND 3

typedef Guard {
  bool has_wait, has_record; /* Log */
  bool has_failure, is_behind, has_passed; /* FailedWaits::Failure */
  bool is_in_charge; /* The program holds the fence, has said checked, or has been told. */
  bool is_stopped /* The context has been failed. */
}
Guard guards[CLIENTS];
#define G guards[me]

#define GUARD_LOCALS byte as_read; bool must_review, is_marked, is_held

/* records.pml takes outcome_of() apart. Here it is one step. */
#define OUTCOME(r, position) n = position; outcome_of(r); n = 0

inline take_failures() {
  LOAD(is_marked = G.has_wait && ring[INPUT(me)].phase != INTACT);
  atomic {
    if
    :: G.has_wait ->
       OUTCOME(INPUT(me), AWAITED(me));
       is_held = v == PENDING && is_marked;
       G.has_wait = v == PENDING;
       G.has_failure = v == FAILED;
       G.is_behind = G.has_record && G.has_failure;
       G.has_record = G.has_record && G.has_wait;
       v = 0; is_marked = false
    :: else
    fi
  }
}

inline break_event_of(r) { STORE(REQUEST_BREAK(r, ring[INPUT(me)].cause)); wake_daemon(r) }

inline break_due_events() {
  OUTCOME(1, BEHIND);
  G.is_behind = v == PENDING;
  OUTCOME(1, AHEAD); /* must_let_finish() */
  if
  :: G.is_behind && ring[1].cause == 0 && v != PENDING -> v = 0; break_event_of(1)
  :: else -> v = 0
  fi
}

/* The program may take charge at any time, which shows only here. */
inline decide() {
  if :: G.is_behind -> break_due_events() :: else fi;
  if :: !G.is_behind -> G.is_in_charge = true :: true fi;
  G.has_passed = G.has_passed || (!G.is_behind && G.is_in_charge);
  is_held = !G.has_passed
}

/* The thread polls, which is written as blocking until a review would find something new. */
#define MAY_BREAK (ring[1].cause == 0 && DONE(1, 0) >= AHEAD)
#define HAS_NEWS \
  (!G.is_stopped && \
   (IS_SHUT(gates[me]) || \
    (G.has_wait && gates[me] != GATE_OPEN && ring[INPUT(me)].phase == RELEASED) || \
    (G.is_behind && (MAY_BREAK || ring[1].phase == RELEASED))))

#define LIMIT (is_held -> WAIT_NUMBER - 1 : GATE_OPEN)
inline review() {
  LOAD(must_review || HAS_NEWS -> as_read = gates[me]; must_review = false);
  take_failures();
  atomic { if :: G.has_failure -> decide() :: else fi };
  STORE(gates[me] = (gates[me] == as_read -> LIMIT : gates[me]); as_read = 0; is_held = false)
}

inline log_waits() {
  STORE(gates[me] = GATE_OPEN; G.has_wait = true); /* start_guarding() */
  LOAD(must_review = ring[INPUT(me)].phase != INTACT) /* after logging */
}

/* Leaves in ok whether the record may be enqueued. */
inline log_record() { G.has_record = G.has_wait; G.is_behind = G.has_failure; ok = !G.has_failure }

/* Its time may pass at any moment. Later the context's probe breaks what the stream still owes. */
inline stop_unchecked_work() {
  atomic {
    G.has_failure && !G.is_in_charge && !G.is_stopped ->
    if :: me == 1 && owed[1] -> break_event_of(1) :: else fi;
    G.is_stopped = true
  }
}
