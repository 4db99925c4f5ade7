// Never hang, never lie: what streams see when an event breaks.
#include <gtest/gtest.h>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/integration/conformance/witness.hpp"
#include "tests/support/rpc.hpp"

namespace evring::test {
namespace {

class Breaking : public Conformance {
 protected:
  // A child's body: sends the handle of an event whose record is stuck behind the gate.
  Child::Body stuck_recorder(const EventOptions& options = {}) {
    return [this, options](Channel& parent) {
      set_label("rank 3");
      Event event(options);
      record_behind_gate(new_stream(), event, *board_);
      parent.send(event.ipc_handle());
      parent.await();
      exit_normally();
    };
  }

  Child::Body witness() {
    return [this](Channel& parent) { witness_release(parent, new_stream(), *board_); };
  }
};

TEST_P(Breaking, KillingTheRecorderReleasesAStreamAndLeavesItUsable) {
  Child recorder(stuck_recorder());
  Child waiter(witness());
  relay_handle(recorder, waiter);
  waiter.await();
  recorder.kill();
  const Testimony seen = hear(waiter);
  EXPECT_EQ(seen.outcome, "ProducerLost");
  EXPECT_EQ(seen.culprit, recorder.pid());
  EXPECT_EQ(seen.culprit_label, "rank 3");
  EXPECT_FALSE(seen.data_was_ready);
  waiter.join();
}

TEST_P(Breaking, ANormalExitGivesUpOnAStuckRecord) {
  Child recorder(stuck_recorder());
  Child waiter(witness());
  relay_handle(recorder, waiter);
  waiter.await();
  recorder.notify();
  EXPECT_EQ(hear(waiter).outcome, "ProducerLost");
  waiter.join();
  recorder.join();
}

TEST_P(Breaking, AStoppedRecorderIsAlive) {
  Child recorder(stuck_recorder());
  Child waiter(witness());
  relay_handle(recorder, waiter);
  waiter.await();
  recorder.suspend();
  EXPECT_FALSE(waiter.readable(kSeveralProbes));
  recorder.resume();
  board_->gate.open();
  const Testimony seen = hear(waiter);
  EXPECT_EQ(seen.outcome, "completed");
  EXPECT_TRUE(seen.data_was_ready);
  waiter.join();
}

TEST_P(Breaking, ARecorderKilledWithNothingUnfinishedHarmsNothing) {
  Child recorder([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event event = receive_event(parent);
    stream.record(event);
    stream.synchronize();
    parent.notify();
    sleep_until_killed();
  });
  Child survivor([](Channel& parent) {
    Event event;
    parent.send(event.ipc_handle());
    parent.await();
    EXPECT_EQ(outcome(event.fence(2), kSeveralProbes), "pending");
    EXPECT_EQ(outcome_now(event.record(kHost, 2)), "completed");
  });
  relay_handle(survivor, recorder);
  recorder.await();
  recorder.kill();
  survivor.notify();
  survivor.join();
}

TEST_P(Breaking, ABrokenEventKeepsItsCompletedRecordsAndRefusesTheRest) {
  in_child([&] {
    TestStream& stuck = new_stream();
    TestStream& stream = new_stream();
    Event event;
    const Fence failed = record_behind_gate(stuck, event, *board_);
    const Fence completed = stream.record(event);
    EXPECT_EQ(outcome(completed), "completed");
    event.abort("planned");

    EXPECT_EQ(outcome(failed), "Aborted");
    EXPECT_EQ(outcome_now(completed), "completed");
    EXPECT_EQ(error_of([&] { stream.wait(completed); }), "none");
    EXPECT_EQ(error_of([&] { stream.wait(failed); }), "Aborted");
    EXPECT_EQ(error_of([&] { stream.wait_ahead(event.fence(3)); }), "Aborted");
    EXPECT_EQ(error_of([&] { stream.record(event); }), "Aborted");
    EXPECT_EQ(error_of([] { flush(kPatience); }), "none");
    stream.synchronize();
  });
}

TEST_P(Breaking, AnAbortedRecordersLateWritesMisleadNobody) {
  Child waiter(
      [&](Channel& parent) { witness_late_writes(parent, new_stream(), *board_, "Aborted"); });
  Child recorder([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event first = receive_event(parent);
    Event second = receive_event(parent);
    record_late(stream, first, second, *board_);
    second.close();
    parent.notify();
    parent.await();
    stream.synchronize();
    EXPECT_EQ(outcome_now(first.fence(1)), "Aborted");
  });
  const auto first = waiter.receive<Handle>();
  const auto second = waiter.receive<Handle>();
  recorder.send(first);
  recorder.send(second);
  recorder.await();
  waiter.notify();
  waiter.await();
  in_child([&] {
    Event::from_ipc_handle(first).abort("stuck");
    Event::from_ipc_handle(second).abort("stuck");
  });
  waiter.await();

  board_->gate.open();
  recorder.notify();
  recorder.join();
  EXPECT_TRUE(board_->payload.holds(2));
  waiter.notify();
  waiter.join();
}

TEST_P(Breaking, AGroupFailsARecordWhoseDependencyTheLibraryCannotSee) {
  Child source(stuck_recorder({.group = "pipeline"}));
  Child stage([&](Channel& parent) {
    TestStream& stream = new_stream();
    const Event input = receive_event(parent);
    Event output({.group = "pipeline"});
    Event outsider({.group = "another pipeline"});
    stream.hold(board_->second_gate);
    const Fence grouped = stream.record(output);
    const Fence ungrouped = stream.record(outsider);
    parent.send(output.ipc_handle());
    EXPECT_EQ(outcome(input.fence()), "ProducerLost");
    board_->second_gate.open();

    EXPECT_EQ(outcome(ungrouped), "completed");
    EXPECT_EQ(outcome(grouped), "ProducerLost");
  });
  Child sink([&](Channel& parent) {
    const Event output = receive_event(parent, {.wait_policy = WaitPolicy::kSpin});
    parent.notify();
    try {
      output.synchronize(kPatience);
      ADD_FAILURE() << "a failure was reported as success";
    } catch (const ProducerLost& error) {
      EXPECT_EQ(error.culprit().pid, source.pid());
    }
  });
  relay_handle(source, stage);
  relay_handle(stage, sink);
  sink.await();
  source.kill();
  sink.join();
  stage.join();
}

EVRING_ON_EVERY_BACKEND(Breaking);

using LateWrites = Conformance;

TEST_P(LateWrites, AnAbortedEventsRingComesBackOnceTheyHaveLanded) {
  in_child([&] {
    TestStream& stream = new_stream();
    stream.hold(board_->gate);
    for (const int records : {1, 5, 32}) {
      Event event;
      for (int i = 0; i < records; ++i) {
        stream.record(event);
      }
      event.abort("the request was cancelled");
    }
    EXPECT_EQ(domain_status(daemon()).retired_rings(), 3U);
    board_->gate.open();
    EXPECT_TRUE(
        eventually([&] { return domain_status(daemon()).retired_rings() == 0; }, kPatience));
  });
}

TEST_P(LateWrites, NoneIsAwaitedOfARecordBehindAFailedWait) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event input({.name = "input"});
    Event output;
    const Promise promise = input.begin();
    const Fence waited = stream.wait(input);
    v1::AbortEventRequest abort;
    abort.set_name("input");
    call<v1::Event>(daemon().socket(), "AbortEvent", abort);
    stream.synchronize();
    EXPECT_EQ(outcome(stream.record(output)), "Aborted");
    EXPECT_TRUE(
        eventually([&] { return domain_status(daemon()).retired_rings() == 0; }, kPatience));
  });
}

EVRING_ON_GPU_BACKENDS(LateWrites);

}  // namespace
}  // namespace evring::test
