/* daemon/: Pin, Breaker, the reaper and Domain::recover(). Include it after the clients. */

byte overdue; /* the base of an event on ring 0 whose wait ahead has passed its break_after */

#define IS_HELD(r) (scheduled[r] || orphan[r])
#define IS_LOW(r) (ring[r].signals[0] != TOP(r) || ring[r].signals[SLOTS - 1] != TOP(r))

/* Pin::current(). It leaves the base in b, or 0 if a creator is halfway. */
inline pin(r) {
#ifdef CREATORS
  STORE(R.pinned = true);
  secure(r);
  LOAD(b = (R.write >= b -> b : 0))
#else /* The tag never changes. */
  STORE(R.pinned = true; b = R.base)
#endif
}

inline unpin(r) { STORE(R.pinned = IS_HELD(r); b = 0) }

inline schedule_break(r, why) {
  STORE_IF(b && R.phase != RELEASED, REQUEST_BREAK(r, why); scheduled[r] = b)
}

inline examine(r) {
  if
  :: !b || R.phase == RELEASED
  :: LOAD(b && R.phase != RELEASED && R.cause != 0 -> scheduled[r] = b)
  :: b && R.phase != RELEASED && R.cause == 0 ->
     if
     :: R.departure != 0 && R.producers == 0 -> LOAD(orphan[r] = R.write)
     :: else
     fi
  fi
}

inline release(r) { release_waiters(r); raising[r] = R.retired }

inline join_group(r) { pin(r); schedule_break(r, ABORTED); unpin(r) }
inline mark_scheduled(r) { if :: scheduled[r] -> mark_broken(r); log_loss(r) :: else fi }
inline release_scheduled(r) { if :: scheduled[r] -> release(r) :: else fi }
inline forget_scheduled(r) { STORE_IF(scheduled[r], scheduled[r] = 0; R.pinned = IS_HELD(r)) }

#ifdef GATES
#define HOLDS_SCHEDULED(c, r) (scheduled[r] && (ring[r].holders & BIT(c)) != 0)
inline shut_gates_if_holder(c) {
  if :: HOLDS_SCHEDULED(c, 0) || HOLDS_SCHEDULED(c, 1) -> shut_gates(c) :: else fi
}
inline shut_gates_of_holders() { shut_gates_if_holder(1); shut_gates_if_holder(2) }
#else
#define shut_gates_of_holders()
#endif

#define SPREADS(r) (scheduled[r] && ring[r].cause != CLOSED)

inline break_scheduled() {
#if RINGS > 1
#ifdef GROUP /* of both rings */
  if :: SPREADS(0) || SPREADS(1) -> EACH_RING(join_group) :: else fi;
#endif
  EACH_RING(mark_scheduled);
  shut_gates_of_holders();
  EACH_RING(release_scheduled);
  DETAIL(EACH_RING(forget_scheduled))
#else
  DETAIL(mark_broken(0); log_loss(0));
  release(0);
  forget_scheduled(0)
#endif
}

inline recover(r) {
  if
  :: LOAD(R.pinned || R.retired || R.cause != 0 || R.departure != 0 -> ok = R.pinned || R.retired);
     pin(r);
     if
     :: atomic { b && ok && R.phase == RELEASED -> ok = false }; release(r)
     :: atomic { !(b && ok && R.phase == RELEASED) -> ok = false }
     fi;
     examine(r);
     unpin(r)
  :: else
  fi
}

inline owes_on(c, s) {
  LOAD(ok = ok || (b && CLAIMS(c, s) > b && CLAIMS(c, s) > ring[RING_OF(c)].signals[s]))
}

inline schedule_breaks_for_dead_client(c) {
  LOAD(b = ring[RING_OF(c)].base);
  EACH_SLOT(owes_on, c);
  if
  :: atomic { ok -> ok = false; b = 0 };
     pin(RING_OF(c));
     atomic { EACH_SLOT(owes_on, c); CHECK(innocent, !ok || owed[c] || ring[RING_OF(c)].no_more_claims) };
     if :: atomic { ok -> ok = false }; schedule_break(RING_OF(c), LOST) :: else fi;
     unpin(RING_OF(c))
  :: atomic { !ok -> b = 0 }
  fi
}

#define REAPED (reaping - 1)
inline drop_hold(r) {
  if
  :: (R.holders & BIT(REAPED)) != 0 ->
     if :: (R.producers & BIT(REAPED)) != 0 -> withdraw_producer(r, REAPED, LOST) :: else fi;
     if :: R.cause != 0 || R.departure != 0 -> DETAIL(pin(r); examine(r); unpin(r)) :: else fi;
#ifdef SLEEPERS
     if :: R.wakes != 0 -> wake(r, (SLEEPING | WATCHED)) :: else fi;
#endif
     STORE(LET_GO(r, REAPED))
  :: else
  fi
}

inline reclaim() {
  reaping && !scheduled[0] && !scheduled[RINGS - 1] ->
  EACH_RING(drop_hold);
  STORE(life[REAPED] = VACATED; reaping = 0)
}

#define IS_BUSY (scheduled[0] || scheduled[RINGS - 1] || reaping)

/* The parts of Domain::tick() that concern one ring. */
inline serve(r) {
  if
  :: atomic { !IS_BUSY && R.attention -> R.attention = false };
     DETAIL(pin(r); examine(r); unpin(r))
  :: atomic { !IS_BUSY && orphan[r] && R.phase != INTACT -> orphan[r] = 0; R.pinned = false }
  :: atomic { !IS_BUSY && orphan[r] && R.phase == INTACT && !UNFINISHED(r, R.base, orphan[r]) ->
              b = R.base };
     STORE(REQUEST_BREAK(r, R.departure); scheduled[r] = b; orphan[r] = 0; b = 0)
  :: !IS_BUSY && raising[r] && IS_LOW(r) -> EACH_SLOT(raise_signal, r)
  :: !IS_BUSY && raising[r] && ALL_LANDED(r) ->
     STORE(R.retired = false; raising[r] = false; landed[r] = 0)
  fi
}

#define NEXT_DEAD(c) \
  atomic { !IS_BUSY && (c) < CLIENTS && life[(c) % CLIENTS] == DEAD -> reaping = (c) + 1 }

active proctype Daemon() {
  LOCALS(0);
  goto idle;
died:
  EACH_RING(recover);
idle:
  do
  :: scheduled[0] || scheduled[RINGS - 1] -> break_scheduled()
  :: serve(0)
#if RINGS > 1
  :: serve(1)
#endif
  :: !IS_BUSY && overdue == ring[0].base && ring[0].phase == INTACT ->
     pin(0); schedule_break(0, ABORTED); unpin(0)
  :: if :: NEXT_DEAD(0) :: NEXT_DEAD(1) fi; DETAIL(schedule_breaks_for_dead_client(REAPED))
  :: NEXT_DEAD(2)
#ifdef GATES /* To the gates, reclaiming is a detail. */
  :: DETAIL(reclaim())
#else
  :: reclaim()
#endif
  :: DIE
  od
}
