// The waiting side of the tests in which a recorder comes to grief. Each function is a child's
// body.
#pragma once

#include <sys/types.h>

#include <string>

#include "tests/support/board.hpp"
#include "tests/support/channel.hpp"
#include "tests/support/stream.hpp"

namespace evring::test {

struct Testimony {
  std::string outcome;
  pid_t culprit = 0;
  std::string culprit_label;
  // Whether the stream found the payload filled with 1 when it was released.
  bool data_was_ready = false;
};

// Receives an event's handle, waits for its latest record on a stream and on the host, and
// notifies. Once released, expects the stream to be usable, and testifies.
void witness_release(const Channel& parent, TestStream& stream, Board& board);
Testimony hear(const Channel& witness);

// Shows that a recorder's writes do no harm when they land after its events broke with `cause`.
//   1. Sends two handles, for record_late(), and awaits word that they were recorded on.
//   2. Notifies when it is waiting, and again when it has seen the break.
//   3. Awaits word that the writes have landed.
void witness_late_writes(const Channel& parent, TestStream& stream, Board& board,
                         const std::string& cause);

// Records on both events behind the gate. The payload then holds 2 once the writes have landed.
void record_late(TestStream& stream, Event& first, Event& second, Board& board);

}  // namespace evring::test
