#include "tests/integration/conformance/witness.hpp"

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "tests/integration/conformance/steps.hpp"

namespace evring::test {

void witness_release(const Channel& parent, TestStream& stream, Board& board) {
  const Event event = receive_event(parent);
  const Fence fence = stream.wait(event);
  stream.check(1);
  EXPECT_TRUE(stays_blocked(stream));
  parent.notify();

  Culprit culprit;
  try {
    fence.synchronize(kPatience);
  } catch (const Broken& error) {
    culprit = error.culprit();
    EXPECT_EQ(error.sequence(), fence.sequence());
  }
  stream.synchronize();
  const bool data_was_ready = board.payload.matches == 1;

  Event fresh;
  stream.check(1);
  EXPECT_EQ(outcome(stream.record(fresh)), "completed");
  EXPECT_EQ(board.payload.matches + board.payload.mismatches, 2U);

  parent.send(outcome_now(fence));
  parent.send(culprit.pid);
  parent.send(culprit.label);
  parent.send(data_was_ready);
}

Testimony hear(const Channel& witness) {
  return {witness.receive<std::string>(), witness.receive<pid_t>(), witness.receive<std::string>(),
          witness.receive<bool>()};
}

void witness_late_writes(const Channel& parent, TestStream& stream, Board& board,
                         const std::string& cause) {
  const Event kept;
  Event dropped;
  parent.send(kept.ipc_handle());
  parent.send(dropped.ipc_handle());
  parent.await();

  // The stream reaches this wait only after the late write has lowered the signal under it.
  stream.hold(board.second_gate);
  stream.wait_ahead(kept.fence(1 + kRingSlots));
  parent.notify();
  EXPECT_EQ(outcome(kept.fence(1)), cause);
  EXPECT_EQ(outcome(dropped.fence(1)), cause);

  // One of these would get the dropped event's ring, if that were reused.
  dropped.close();
  std::vector<Event> successors(256);
  for (Event& event : successors) {
    for (std::uint64_t i = 0; i < kRingSlots; ++i) {
      event.record(kHost);
    }
  }
  parent.notify();
  parent.await();

  board.second_gate.open();
  stream.synchronize();
  EXPECT_EQ(outcome_now(kept.fence(1)), cause);
  for (const Event& event : successors) {
    for (std::uint64_t sequence = 1; sequence <= kRingSlots; ++sequence) {
      ASSERT_EQ(outcome_now(event.fence(sequence)), "completed");
    }
  }
}

void record_late(TestStream& stream, Event& first, Event& second, Board& board) {
  record_behind_gate(stream, first, board);
  stream.record(second);
  stream.fill(2);
}

}  // namespace evring::test
