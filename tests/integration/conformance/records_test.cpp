// What a record means: CUDA's semantics, live handles, and handles that outlive their sender.
#include <gtest/gtest.h>

#include <chrono>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

using Records = Conformance;

TEST_P(Records, AnEventNeverRecordedIsComplete) {
  in_child([&] {
    TestStream& stream = new_stream();
    const Event event;
    EXPECT_TRUE(event.query());
    event.synchronize(std::chrono::seconds(0));
    EXPECT_EQ(stream.wait(event).sequence(), 0U);
    stream.synchronize();
  });
}

TEST_P(Records, AWaitIgnoresLaterRecords) {
  in_child([&] {
    TestStream& recorder = new_stream();
    TestStream& waiter = new_stream();
    Event event;
    record_behind_gate(recorder, event, *board_);
    EXPECT_EQ(waiter.wait(event).sequence(), 1U);
    waiter.check(1);
    recorder.hold(board_->second_gate);
    recorder.record(event);

    board_->gate.open();
    waiter.synchronize();
    EXPECT_EQ(board_->payload.matches, 1U);
    EXPECT_FALSE(event.query());

    board_->second_gate.open();
    event.synchronize(kPatience);
    EXPECT_TRUE(event.query());
  });
}

TEST_P(Records, AHandleIsLiveFromBeforeTheFirstRecordAndInTheExportingProcess) {
  in_child([&] {
    TestStream& recorder = new_stream();
    TestStream& waiter = new_stream();
    Event event;
    const Handle handle = event.ipc_handle();
    const Event first = Event::from_ipc_handle(handle);
    Event second = Event::from_ipc_handle(handle);

    expect_hand_over(recorder, waiter, event, *board_);
    expect_hand_over(waiter, recorder, second, *board_);
    EXPECT_EQ(event.fence().sequence(), 2U);
    EXPECT_EQ(first.fence().sequence(), 2U);
    EXPECT_EQ(event.ipc_handle(), handle);
  });
}

TEST_P(Records, TheImporterMayRecord) {
  Child creator([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event event;
    parent.send(event.ipc_handle());
    parent.await();
    EXPECT_EQ(stream.wait(event).sequence(), 1U);
    stream.check(1);
    stream.fill(2);
    EXPECT_EQ(stream.record(event).sequence(), 2U);
    EXPECT_TRUE(stays_blocked(stream));
    board_->gate.open();
    stream.synchronize();
  });
  Child importer([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event event = receive_event(parent);
    record_behind_gate(stream, event, *board_);
    parent.notify();
    stream.wait(event.fence(2));
    stream.check(2);
    stream.synchronize();
  });
  relay_handle(creator, importer);
  importer.await();
  creator.notify();
  creator.join();
  importer.join();
  EXPECT_EQ(board_->payload.matches, 2U);
}

TEST_P(Records, AWrongExpectedSequenceIsRefusedAndClaimsNothing) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    EXPECT_EQ(error_of([&] { stream.record(event, 2); }), "InvalidArgument");
    EXPECT_EQ(stream.record(event, 1).sequence(), 1U);
    EXPECT_EQ(error_of([&] { stream.record(event, 1); }), "InvalidArgument");
    EXPECT_EQ(error_of([&] { event.record(kHost, 3); }), "InvalidArgument");
    EXPECT_EQ(event.record(kHost, 2).sequence(), 2U);
    EXPECT_EQ(outcome(stream.record(event, 3)), "completed");
  });
}

TEST_P(Records, APendingRecordOutlivesItsEventHoweverManyOthersFollow) {
  Child sender([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event event;
    record_behind_gate(stream, event, *board_);
    const Handle handle = event.ipc_handle();
    event.close();
    for (int i = 0; i < 10'000; ++i) {
      Event().record(kHost);
    }
    parent.send(handle);
    parent.await();
  });
  Child receiver([&](Channel& parent) {
    const Event event = receive_event(parent);
    EXPECT_EQ(event.fence().sequence(), 1U);
    EXPECT_TRUE(stays_pending(event.fence()));
    board_->gate.open();
    event.synchronize(kPatience);
    EXPECT_TRUE(board_->payload.holds(1));
  });
  relay_handle(sender, receiver);
  receiver.join();
  sender.notify();
  sender.join();
}

TEST_P(Records, AFenceHandleNamesOneRecord) {
  Child sender([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event event;
    const Handle first = record_behind_gate(stream, event, *board_).ipc_handle();
    stream.hold(board_->second_gate);
    const Handle second = stream.record(event).ipc_handle();
    parent.send(first);
    parent.send(second);
    parent.await();
  });
  Child receiver([&](Channel& parent) {
    const Fence first = Fence::from_ipc_handle(parent.receive<Handle>());
    const Fence second = Fence::from_ipc_handle(Handle::from_text(parent.receive<Handle>().text()));
    EXPECT_EQ(first.sequence(), 1U);
    EXPECT_EQ(second.sequence(), 2U);
    EXPECT_TRUE(stays_pending(first));
    board_->gate.open();
    EXPECT_EQ(outcome(first), "completed");
    EXPECT_TRUE(stays_pending(second));
    board_->second_gate.open();
    EXPECT_EQ(outcome(second), "completed");
  });
  relay_handle(sender, receiver);
  relay_handle(sender, receiver);
  receiver.join();
  sender.notify();
  sender.join();
}

TEST_P(Records, CreateOpenAndCloseDoNotWaitForABlockedStream) {
  in_child([&] {
    TestStream& blocked = new_stream();
    TestStream& running = new_stream();
    blocked.hold(board_->gate);
    blocked.fill(1);
    {
      // Enough to need fresh leases, and fresh registrations with the driver.
      std::vector<Event> events(5000);
      for (std::size_t i = 0; i < events.size(); i += 50) {
        Event opened = Event::from_ipc_handle(events[i].ipc_handle());
        EXPECT_EQ(outcome(running.record(opened)), "completed");
      }
      Event named({.name = "while-blocked"});
      blocked.record(named);
      Event::open("while-blocked").close();
    }
    EXPECT_FALSE(blocked.idle());
    board_->gate.open();
    blocked.synchronize();
  });
}

EVRING_ON_EVERY_BACKEND(Records);

}  // namespace
}  // namespace evring::test
