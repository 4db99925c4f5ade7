/* The recorders' streams. A stream's write is a plain store and wakes nobody. After its process
 * has died, a stream runs on for any length of time. */

#ifndef MAY_RUN
#define MAY_RUN(c) true
#endif

#define HEAD(c) streams[c].position[0]
#define SIGNAL_OF(c) ring[RING_OF(c)].signals[SLOT(HEAD(c))]

inline shift(c) {
  streams[c].position[0] = streams[c].position[1]; streams[c].behind[0] = streams[c].behind[1];
  streams[c].position[1] = streams[c].position[2]; streams[c].behind[1] = streams[c].behind[2];
  streams[c].position[2] = 0; streams[c].behind[2] = false;
  streams[c].length--
}

inline advance(c) {
  if
  :: atomic { HEAD(c) && MAY_RUN(c) && (!streams[c].behind[0] || SIGNAL_OF(c) >= HEAD(c) - SLOTS) ->
              CHECK(only_rise, SIGNAL_OF(c) < HEAD(c) || ring[RING_OF(c)].retired);
              CHECK(identity, ring[RING_OF(c)].base < HEAD(c));
              SIGNAL_OF(c) = HEAD(c); FINISH(c, HEAD(c)); shift(c) }
  :: atomic { HEAD(c) && life[c] != ALIVE -> do :: HEAD(c) -> shift(c) :: else -> break od }
  fi
}

active proctype Gpu() {
  do
  :: advance(0)
  :: advance(1)
  od
}
