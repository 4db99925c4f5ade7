// Records are never early, and streams never block the host.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

using Ordering = Conformance;

// Leaves record 1 pending behind the gate, and the rest of the ring completed.
void fill_ring_behind_gate(TestStream& stream, Event& event, Board& board) {
  record_behind_gate(stream, event, board);
  for (std::uint64_t sequence = 2; sequence <= kRingSlots; ++sequence) {
    EXPECT_EQ(outcome_now(event.record(kHost)), "completed");
  }
}

TEST_P(Ordering, TwoStreamsFinishOutOfOrder) {
  Child recorder([&](Channel& parent) {
    TestStream& slow = new_stream();
    TestStream& fast = new_stream();
    Event event;
    record_behind_gate(slow, event, *board_);
    fast.hold(board_->second_gate);
    fast.record(event);
    parent.send(event.ipc_handle());
    parent.await();
  });
  Child waiter([&](Channel& parent) {
    TestStream& after_slow = new_stream();
    TestStream& after_fast = new_stream();
    const Event event = receive_event(parent);
    after_slow.wait(event.fence(1));
    after_slow.check(1);
    after_fast.wait(event.fence(2));
    EXPECT_TRUE(stays_blocked(after_fast));

    board_->second_gate.open();
    after_fast.synchronize();
    EXPECT_TRUE(event.query());
    EXPECT_TRUE(stays_pending(event.fence(1)));
    EXPECT_FALSE(after_slow.idle());

    board_->gate.open();
    after_slow.synchronize();
    EXPECT_EQ(outcome_now(event.fence(1)), "completed");
    EXPECT_EQ(board_->payload.matches, 1U);
  });
  relay_handle(recorder, waiter);
  waiter.join();
  recorder.notify();
  recorder.join();
}

TEST_P(Ordering, HostRecordsAreRefusedWhileTheRecord32BeforeIsPending) {
  in_child([&] {
    Event event;
    fill_ring_behind_gate(new_stream(), event, *board_);
    EXPECT_EQ(error_of([&] { event.record(kHost); }), "RingFull");
    EXPECT_EQ(error_of([&] { event.begin().complete(); }), "RingFull");
    EXPECT_EQ(outcome_now(event.fence(1)), "pending");

    board_->gate.open();
    EXPECT_EQ(outcome(event.fence(1)), "completed");
    EXPECT_EQ(event.record(kHost).sequence(), kRingSlots + 1);
  });
}

EVRING_ON_EVERY_BACKEND(Ordering);

class GpuOrdering : public Conformance {
 protected:
  static constexpr std::uint64_t kInFlight = 500;
  static constexpr std::uint64_t kHalf = kInFlight / 2;

  // The first half of the records lies behind one gate, the second half behind another. Neither
  // opens before both processes have enqueued everything.
  void expect_records_in_flight(std::size_t stream_count) {
    Child recorder([&](Channel& parent) { record_in_flight(parent, stream_count); });
    Child waiter([&](Channel& parent) { wait_in_flight(parent); });
    relay_handle(recorder, waiter);
    waiter.join();
    recorder.notify();
    recorder.join();
  }

 private:
  void record_in_flight(Channel& parent, std::size_t stream_count) {
    std::vector<TestStream*> streams;
    while (streams.size() < stream_count) {
      streams.push_back(&new_stream());
    }
    Event event;
    for (const Gate* gate : {&board_->gate, &board_->second_gate}) {
      for (TestStream* stream : streams) {
        stream->hold(*gate);
      }
      for (std::uint64_t i = 0; i < kHalf; ++i) {
        // Each slot of the ring changes streams on every lap.
        const std::uint64_t made = event.fence().sequence();
        streams[(made + made / kRingSlots) % stream_count]->record(event);
      }
    }
    parent.send(event.ipc_handle());
    parent.await();
  }

  void wait_in_flight(Channel& parent) {
    TestStream& stream = new_stream();
    const Event event = receive_event(parent);
    const auto expect_completed_up_to = [&](std::uint64_t last) {
      EXPECT_TRUE(stays_pending(event.fence(last + 1)));
      for (std::uint64_t sequence = 1; sequence <= kInFlight; ++sequence) {
        const Fence fence = event.fence(sequence);
        ASSERT_EQ(sequence <= last ? outcome(fence) : outcome_now(fence),
                  sequence <= last ? "completed" : "pending")
            << "record " << sequence;
      }
    };
    for (std::uint64_t sequence = 1; sequence <= kInFlight; ++sequence) {
      stream.wait(event.fence(sequence));
    }
    expect_completed_up_to(0);
    board_->gate.open();
    expect_completed_up_to(kHalf);
    EXPECT_FALSE(stream.idle());
    board_->second_gate.open();
    stream.synchronize();
    expect_completed_up_to(kInFlight);
  }
};

TEST_P(GpuOrdering, FiveHundredRecordsAndWaitsAreInFlightWithoutBlockingTheHost) {
  expect_records_in_flight(1);
}

TEST_P(GpuOrdering, FiveHundredRecordsAreInFlightAlternatingBetweenTwoStreams) {
  expect_records_in_flight(2);
}

TEST_P(GpuOrdering, AStreamRecordWaitsForTheOne32BeforeIt) {
  in_child([&] {
    TestStream& slow = new_stream();
    TestStream& fast = new_stream();
    Event event;
    fill_ring_behind_gate(slow, event, *board_);
    const Fence lapping = fast.record(event);
    EXPECT_TRUE(stays_pending(lapping));
    EXPECT_EQ(outcome_now(event.fence(1)), "pending");

    board_->gate.open();
    EXPECT_EQ(outcome(lapping), "completed");
    EXPECT_TRUE(board_->payload.holds(1));
  });
}

TEST_P(GpuOrdering, FlushWaitsForPendingRecordsEvenOfClosedEvents) {
  in_child([&] {
    TestStream& stream = new_stream();
    EXPECT_EQ(error_of([] { flush(std::chrono::seconds(0)); }), "none");
    Event event;
    stream.record(event).synchronize(kPatience);
    flush(kPatience);  // It finds the event idle, and must look at it again.
    record_behind_gate(stream, event, *board_);
    event.close();
    EXPECT_EQ(error_of([] { flush(kMoment); }), "Timeout");

    board_->gate.open();
    flush(kPatience);
    EXPECT_TRUE(board_->payload.holds(1));
  });
}

TEST_P(GpuOrdering, ANormalExitWaitsForPendingRecords) {
  Child recorder([&](Channel& parent) {
    attach();  // Before the driver starts, whose exit handlers then run before the library's.
    Event event;
    record_behind_gate(new_stream(), event, *board_);
    parent.send(event.ipc_handle());
    parent.await();
    exit_normally();
  });
  Child waiter([&](Channel& parent) {
    const Event event = receive_event(parent);
    parent.notify();
    EXPECT_EQ(outcome(event.fence(1)), "completed");
    EXPECT_TRUE(board_->payload.holds(1));
  });
  relay_handle(recorder, waiter);
  waiter.await();
  recorder.notify();
  EXPECT_FALSE(recorder.readable(kSeveralProbes)) << "the recorder has gone already";
  board_->gate.open();
  waiter.join();
  recorder.join();
}

EVRING_ON_GPU_BACKENDS(GpuOrdering);

}  // namespace
}  // namespace evring::test
