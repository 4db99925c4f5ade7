#include "tests/integration/conformance/steps.hpp"

#include <gtest/gtest.h>

#include "tests/support/files.hpp"

namespace evring::test {

std::string error_of(const std::function<void()>& call) {
  try {
    call();
    return "none";
  } catch (const Error& error) {
    return evring_status_name(error.status());
  }
}

std::string outcome(const Fence& fence, Duration timeout) {
  const std::string error = error_of([&] { fence.synchronize(timeout); });
  if (error == "Timeout") {
    return "pending";
  }
  return error == "none" ? "completed" : error;
}

std::string outcome_now(const Fence& fence) {
  try {
    return fence.query() ? "completed" : "pending";
  } catch (const Error& error) {
    return evring_status_name(error.status());
  }
}

bool stays_pending(const Fence& fence) { return outcome(fence, kMoment) == "pending"; }

bool stays_blocked(const TestStream& stream) {
  return !eventually([&] { return stream.idle(); }, kMoment);
}

Event receive_event(const Channel& from, const OpenOptions& options) {
  return Event::from_ipc_handle(from.receive<Handle>(), options);
}

void relay_handle(const Channel& from, const Channel& to) { to.send(from.receive<Handle>()); }

Fence record_behind_gate(TestStream& stream, Event& event, Board& board) {
  stream.hold(board.gate);
  stream.fill(1);
  return stream.record(event);
}

void expect_hand_over(TestStream& from, TestStream& to, Event& event, Board& board) {
  const std::uint64_t value = board.payload.words.front() + 1;
  const std::uint64_t earlier_matches = board.payload.matches;
  board.gate.close();
  from.hold(board.gate);
  from.fill(value);
  const Fence fence = from.record(event);
  EXPECT_EQ(to.wait(event).sequence(), fence.sequence());
  to.check(value);
  EXPECT_TRUE(stays_blocked(to));
  EXPECT_EQ(outcome_now(fence), "pending");

  board.gate.open();
  to.synchronize();
  from.synchronize();
  EXPECT_EQ(board.payload.matches, earlier_matches + 1);
  EXPECT_EQ(outcome_now(fence), "completed");
}

}  // namespace evring::test
