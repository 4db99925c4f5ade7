// Wait policies, timeouts, waiting ahead and producers.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <thread>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

using Clock = std::chrono::steady_clock;
using Waiting = Conformance;

TEST_P(Waiting, EachPolicyTimesOutWakesAndSleepsAsItSays) {
  Child recorder([&](Channel& parent) {
    TestStream& stream = new_stream();
    while (true) {
      Event event;
      record_behind_gate(stream, event, *board_);
      parent.send(event.ipc_handle());
      parent.await();
    }
  });
  for (const WaitPolicy policy :
       {WaitPolicy::kAdaptive, WaitPolicy::kBlocking, WaitPolicy::kSpin}) {
    SCOPED_TRACE(static_cast<int>(policy));
    Child waiter([&](Channel& parent) {
      const Event event = receive_event(parent, {.wait_policy = policy});
      EXPECT_EQ(error_of([&] { event.synchronize(std::chrono::seconds(0)); }), "Timeout");
      const Clock::time_point start = Clock::now();
      EXPECT_EQ(error_of([&] { event.synchronize(kMoment); }), "Timeout");
      EXPECT_TRUE(Clock::now() - start >= kMoment);
      parent.notify();
      event.synchronize();
      EXPECT_TRUE(board_->payload.holds(1));
    });
    relay_handle(recorder, waiter);
    waiter.await();
    const bool spins = policy == WaitPolicy::kSpin;
    EXPECT_EQ(eventually([&] { return is_asleep(waiter.pid()); }, spins ? kMoment : kPatience),
              !spins);
    board_->gate.open();
    waiter.join();

    board_->gate.close();
    board_->payload.fill(0);
    recorder.notify();
  }
}

TEST_P(Waiting, AWaitAheadIsEnqueuedAtOnceAndReleasedByItsOwnRecordOnly) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    constexpr std::uint64_t kAwaited = 2 * kRingSlots + 1;
    stream.wait_ahead(event.fence(kAwaited));
    stream.check(1);
    for (std::uint64_t sequence = 1; sequence < kAwaited; ++sequence) {
      event.record(kHost);
    }
    EXPECT_TRUE(stays_blocked(stream));

    board_->payload.fill(1);
    event.record(kHost, kAwaited);
    stream.synchronize();
    EXPECT_EQ(board_->payload.matches, 1U);
  });
}

TEST_P(Waiting, TheLastProducersCloseBreaksTheEventOnceItsRecordsHaveFinished) {
  Child producer([&](Channel& parent) {
    Event event({.group = "pipeline", .producer = true});
    record_behind_gate(new_stream(), event, *board_);
    parent.send(event.ipc_handle());
    parent.await();
    event.close();
    parent.notify();
    sleep_until_killed();
  });
  Child consumer([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event sibling({.group = "pipeline"});
    const Event event = receive_event(parent);
    stream.wait_ahead(event.fence(2));
    parent.notify();
    parent.await();
    EXPECT_TRUE(stays_pending(event.fence(1)));
    EXPECT_FALSE(stream.idle());

    board_->gate.open();
    EXPECT_EQ(outcome(event.fence(2)), "ProducerClosed");
    EXPECT_EQ(outcome_now(event.fence(1)), "completed");
    stream.synchronize();
    EXPECT_EQ(outcome(stream.record(sibling)), "completed") << "a clean close must not spread";
  });
  relay_handle(producer, consumer);
  consumer.await();
  producer.notify();
  producer.await();
  consumer.notify();
  consumer.join();
}

TEST_P(Waiting, OnlyTheLastProducersDeathReleasesAWaitAhead) {
  Child consumer([&](Channel& parent) {
    TestStream& stream = new_stream();
    const Event event;
    stream.wait_ahead(event.fence(1));
    parent.send(event.ipc_handle());
    parent.await();
    EXPECT_EQ(outcome(event.fence(1), kSeveralProbes), "pending");
    EXPECT_FALSE(stream.idle());
    parent.notify();
    EXPECT_EQ(outcome(event.fence(1)), "ProducerLost");
    stream.synchronize();
  });
  const auto handle = consumer.receive<Handle>();
  const auto declare = [&](Channel& parent) {
    Event event = Event::from_ipc_handle(handle);
    event.declare_producer();
    parent.notify();
    sleep_until_killed();
  };
  Child first(declare);
  Child last(declare);
  first.await();
  last.await();
  first.kill();
  consumer.notify();
  consumer.await();
  last.kill();
  consumer.join();
}

EVRING_ON_EVERY_BACKEND(Waiting);

using HostWaiting = WithDaemon;

TEST_F(HostWaiting, AnExplicitBreakAfterAbortsARecordWhetherMadeOrNot) {
  in_child([] {
    Event made;
    const Event never;
    const Promise promise = made.begin();
    EXPECT_EQ(error_of([&] { promise.fence().wait(kHost, {.timeout = kMoment, .ahead = true}); }),
              "Timeout");
    EXPECT_EQ(error_of([&] { promise.fence().wait(kHost, {.break_after = kMoment}); }), "Aborted");
    EXPECT_EQ(
        error_of([&] { never.fence(1).wait(kHost, {.ahead = true, .break_after = kMoment}); }),
        "Aborted");
  });
}

TEST(WaitOptions, AnExplicitTenMinutesIsNotTakenForTheDefault) {
  EXPECT_EQ(WaitOptions().native().break_after_ns, EVRING_DEFAULT_BREAK_AFTER_NS);
  EXPECT_GT(WaitOptions{.break_after = std::chrono::minutes(10)}.native().break_after_ns,
            EVRING_DEFAULT_BREAK_AFTER_NS);
}

TEST_F(HostWaiting, OnlyAnotherProcessesOpenPromiseGuardsTheHost) {
  Child recorder([](Channel& parent) {
    Event event;
    Promise promise = event.begin();
    EXPECT_FALSE(evring_fence_guards_host(promise.fence().native()));
    parent.send(event.ipc_handle());
    parent.await();
    promise.complete();
  });
  Child waiter([](Channel& parent) {
    const Event event = receive_event(parent);
    EXPECT_TRUE(evring_fence_guards_host({event.native(), 1}));
    EXPECT_FALSE(evring_fence_guards_host({event.native(), 2}));
    parent.notify();
    event.synchronize(kPatience);
    EXPECT_FALSE(evring_fence_guards_host({event.native(), 1}));
  });
  relay_handle(recorder, waiter);
  waiter.await();
  recorder.notify();
  waiter.join();
}

using GpuWaiting = Conformance;

TEST_P(GpuWaiting, APlainWaitBlocksTheHostUntilTheRecordIsMadeAndNoLonger) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    EXPECT_EQ(error_of([&] { stream.wait(event.fence(1), kMoment); }), "Timeout");
    stream.synchronize();  // Nothing was enqueued.

    std::optional<Promise> promise;
    std::jthread producer([&] {
      std::this_thread::sleep_for(kMoment);
      promise = event.begin();
    });
    stream.wait(event.fence(1));
    EXPECT_EQ(event.fence().sequence(), 1U);
    producer.join();
    EXPECT_TRUE(stays_blocked(stream));
    promise.value().complete();
    stream.synchronize();
  });
}

TEST_P(GpuWaiting, BreakAfterAbortsARecordThatNeverComesAndSparesOneThatDid) {
  in_child([&] {
    constexpr std::chrono::seconds kBreakAfter{1};
    TestStream& stream = new_stream();
    Event punctual;
    const Event overdue;
    const Clock::time_point start = Clock::now();
    stream.wait_ahead(punctual.fence(1), kBreakAfter);
    const bool in_time = error_of([&] { punctual.record(kHost); }) == "none";
    const bool was_quick = Clock::now() - start < kBreakAfter;
    const Fence held = overdue.fence(1);
    stream.wait_ahead(held, kBreakAfter);

    stream.synchronize();
    EXPECT_TRUE(Clock::now() - start >= kBreakAfter);
    EXPECT_EQ(outcome_now(held), "Aborted");
    if (!was_quick) {
      GTEST_SKIP() << "the machine stalled, so the punctual record was late too";
    }
    EXPECT_TRUE(in_time);
    EXPECT_EQ(outcome(stream.record(punctual)), "completed");
  });
}

TEST_P(GpuWaiting, AnExplicitBreakAfterFreesAStreamFromAStuckRecorder) {
  in_child([&] {
    const TestStream& stream = new_stream();
    for (const bool ahead : {true, false}) {
      Event event;
      const Promise stuck = event.begin();
      const Fence fence = stuck.fence();
      fence.wait(native(stream), {.ahead = ahead, .break_after = kMoment});
      stream.synchronize();
      EXPECT_EQ(outcome_now(fence), "Aborted");
    }
    const Event never;
    EXPECT_EQ(error_of([&] { never.fence(1).wait(native(stream), {.break_after = kMoment}); }),
              "Aborted");
  });
}

TEST_P(GpuWaiting, AWaitTooFarAheadToBeReleasedIsRefused) {
  in_child([&] {
    TestStream& stream = new_stream();
    const Event event;
    for (const std::uint64_t sequence : {std::uint64_t{1} << 62, UINT64_MAX}) {
      EXPECT_EQ(error_of([&] { stream.wait_ahead(event.fence(sequence)); }), "InvalidArgument");
    }
    stream.synchronize();
  });
}

EVRING_ON_GPU_BACKENDS(GpuWaiting);

}  // namespace
}  // namespace evring::test
