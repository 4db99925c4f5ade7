/* shm/losses.cpp: what a stale handle opens as, while the daemon writes the log of losses.
 *
 * One ring has one event after another, with the bases 1, 2, 3 and so on. Each completes or is
 * lost. Other rings' losses use up entries too, and libevring 0.1 may raise `lost_base` with no
 * entry. Thanks to its checksum an entry is read whole or not at all. */
#define CLIENTS 1
#define MORTAL false
#include "steps.h"

#define EVENTS 3
#define ENTRIES 2
#define TICKETS 4

typedef Loss { bool is_ours; byte base, earlier_base, earlier_loss, checksum }
Loss losses[ENTRIES];
byte losses_next, last_loss, lost_base, base = 1;
#define ENTRY(link) losses[((link) - 1) % ENTRIES] /* A link is 1 + a ticket. */

byte lost; /* the truth: a bit for each base */
bool has_gap; /* whether a loss has been left with no entry */

/* require_finished(), for the base b. */
active proctype Opener() {
  LOCALS(0);
  atomic { base > 1 -> select(b : 1 .. base - 1) };
  LOAD(ok = b > lost_base);
  LOAD(n = (ok -> 0 : last_loss));
  do /* find_loss() */
  :: atomic { n != 0 ->
       if
       :: ENTRY(n).checksum != n || !ENTRY(n).is_ours || b > ENTRY(n).base -> n = 0
       :: else -> ok = b > ENTRY(n).earlier_base && b != ENTRY(n).base;
                  n = (b > ENTRY(n).earlier_base -> 0 : ENTRY(n).earlier_loss)
       fi }
  :: n == 0 -> break
  od;
  atomic {
    CHECK(never_lie, !ok || (lost & BIT(b)) == 0);
    CHECK(innocent, ok || (lost & BIT(b)) != 0 || has_gap || losses_next > ENTRIES)
  }
}

inline write_entry(ours) {
  STORE(losses_next++; n = losses_next); /* draw_ticket() */
  STORE(ENTRY(n).checksum = 0);
  STORE(ENTRY(n).is_ours = ours; ENTRY(n).base = base; ENTRY(n).earlier_base = lost_base;
        ENTRY(n).earlier_loss = last_loss; ENTRY(n).checksum = n)
}

inline log_loss() {
  if
  :: losses_next < TICKETS -> write_entry(true); STORE(last_loss = n; n = 0)
  :: else -> has_gap = true /* no ticket */
  fi;
  STORE(lost_base = base) /* last */
}

/* A ring is not reused until its break is over, so the daemon may as well play its creators. */
active proctype Daemon() {
  LOCALS(0);
died:
  do
  :: (lost & BIT(base)) != 0 && lost_base < base -> log_loss()
  :: atomic { ((lost & BIT(base)) == 0 || lost_base >= base) && base <= EVENTS ->
       if
       :: base++
       :: lost_base < base -> lost = lost | BIT(base)
       :: lost_base < base -> lost_base = base; has_gap = true
       :: losses_next < TICKETS -> write_entry(false); n = 0
       fi }
  od
}
