// Waiting for many records, and recording or stream-waiting many events in one call.
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

constexpr std::size_t kThousands = 4000;
// More than one call to CUDA takes, and fewer than fill a stream's queue.
constexpr std::size_t kBatch = 300;

std::vector<Fence> first_fences(const std::vector<Event>& events) {
  std::vector<Fence> fences;
  fences.reserve(events.size());
  for (const Event& event : events) {
    fences.push_back(event.fence(1));
  }
  return fences;
}

void send_events(const Channel& to, const std::vector<Event>& events) {
  for (const Event& event : events) {
    to.send(event.ipc_handle());
  }
}

std::vector<Event> receive_events(const Channel& from, std::size_t count) {
  std::vector<Event> events;
  while (events.size() < count) {
    events.push_back(receive_event(from));
  }
  return events;
}

void await_sleep_of(pid_t pid) {
  EXPECT_TRUE(eventually([&] { return is_asleep(pid); }, kPatience));
}

using ManyFences = WithDaemon;

TEST_F(ManyFences, WaitAllEndsOnlyWithTheLastOfThousandsFromAnotherProcess) {
  in_child([] {
    std::vector<Event> events(kThousands);
    const std::vector<Fence> fences = first_fences(events);
    Child recorder([&](Channel& waiter) {
      std::ranges::shuffle(events, std::mt19937(std::random_device()()));
      for (Event& event : std::span(events).subspan(1)) {
        event.record(kHost);
      }
      waiter.notify();
      waiter.await();
      await_sleep_of(getppid());
      events.front().record(kHost);
    });
    while (!recorder.readable()) {
      ASSERT_EQ(error_of([&] { wait_all(fences, kMoment); }), "Timeout");
    }
    EXPECT_EQ(error_of([&] { wait_all(fences, kMoment); }), "Timeout");
    recorder.notify();
    wait_all(fences, kPatience);
    EXPECT_TRUE(std::ranges::all_of(fences, &Fence::query));
    recorder.join();
  });
}

TEST_F(ManyFences, WaitAnyNamesTheOneOfThousandsThatCompleted) {
  in_child([] {
    std::vector<Event> events(kThousands);
    std::vector<Fence> fences = first_fences(events);
    const Child recorder([&](Channel& waiter) {
      while (true) {
        Event& event = events.at(waiter.receive<std::size_t>());
        await_sleep_of(getppid());
        event.record(kHost);
      }
    });
    for (const std::size_t index : {kThousands - 1, std::size_t{0}, std::size_t{2345}}) {
      EXPECT_EQ(error_of([&] { wait_any(fences, kMoment); }), "Timeout");
      recorder.send(index);
      EXPECT_EQ(wait_any(fences, kPatience), index);
      fences[index] = events[index].fence(2);
    }
  });
}

TEST_F(ManyFences, AFailureAnywhereEndsEitherWaitAndIsPointedAt) {
  for (const auto wait : {evring_wait_all, evring_wait_any}) {
    in_child([&] {
      constexpr std::size_t kLost = kThousands - 2;
      std::vector<Event> events(kThousands);
      const std::vector<Fence> fences = first_fences(events);
      const Child doomed([&] {
        const Promise unkept = events[kLost].begin();
        await_sleep_of(getppid());
        _exit(1);
      });
      std::size_t index = 0;
      EXPECT_EQ(wait(detail::Scratch<evring_fence>(std::span(fences)).data(), fences.size(),
                     Duration(kPatience).ns(), &index),
                EVRING_PRODUCER_LOST);
      EXPECT_EQ(index, kLost);
      EXPECT_EQ(evring_last_error()->culprit.pid, doomed.pid());
    });
  }
}

TEST_F(ManyFences, NoneRepeatsAndSequenceZeroAreHandled) {
  in_child([] {
    Event event;
    std::vector<Fence> fences;
    wait_all(fences, kMoment);
    EXPECT_EQ(error_of([&] { wait_any(fences, kMoment); }), "InvalidArgument");
    for (const std::uint64_t sequence : {1, 1, 0}) {
      fences.push_back(event.fence(sequence));
    }
    EXPECT_EQ(wait_any(fences, kMoment), 2U);
    EXPECT_EQ(error_of([&] { wait_all(fences, kMoment); }), "Timeout");
    event.record(kHost);
    wait_all(fences, kMoment);
  });
}

using Batches = Conformance;

TEST_P(Batches, ABrokenEventRefusesItsRecordOrTheWholeWaitAndSpoilsNoOther) {
  in_child([&] {
    constexpr std::size_t kBroken = 260;
    const TestStream& stream = new_stream();
    std::vector<Event> events(kBatch);
    events[kBroken].abort("one of many");
    ASSERT_EQ(outcome(events[kBroken].fence(1)), "Aborted");

    std::vector<std::uint64_t> sequences(kBatch, 7);
    EXPECT_EQ(error_of([&] { record_all(events, native(stream), sequences); }), "Aborted");
    for (std::size_t i = 0; i < kBatch; ++i) {
      ASSERT_EQ(sequences[i], i == kBroken ? 0U : 1U);
      ASSERT_EQ(outcome(events[i].fence(1)), i == kBroken ? "Aborted" : "completed");
    }

    std::vector<Fence> fences = first_fences(events);
    fences.front() = events.front().fence(2);
    EXPECT_EQ(error_of([&] { wait_all(fences, native(stream), {.ahead = true}); }), "Aborted");
    stream.synchronize();
  });
}

EVRING_ON_EVERY_BACKEND(Batches);

using GpuBatches = Conformance;

TEST_P(GpuBatches, HundredsOfRecordsAndWaitsPassBetweenProcessesInOneCallEach) {
  Child recorder([&](Channel& waiter) {
    TestStream& stream = new_stream();
    prepare(native(stream));
    std::vector<Event> events(kBatch);
    events[kBatch / 2] = Event({.timed = true});
    send_events(waiter, events);
    waiter.await();

    const std::span all_but_last = std::span(events).first(kBatch - 1);
    stream.hold(board_->gate);
    record_all(all_but_last, native(stream));
    EXPECT_EQ(all_but_last.back().fence().sequence(), 1U);
    stream.hold(board_->second_gate);
    stream.fill(1);
    stream.record(events.back());
    waiter.notify();
    stream.synchronize();
  });
  in_child([&] {
    TestStream& stream = new_stream();
    const std::vector<Event> events = receive_events(recorder, kBatch);
    std::vector<Fence> fences = first_fences(events);
    fences.push_back(events.front().fence(1));
    EXPECT_EQ(error_of([&] { wait_all(fences, native(stream), {.timeout = kMoment}); }), "Timeout");
    recorder.notify();
    wait_all(fences, native(stream), {.timeout = kPatience});
    stream.check(1);
    recorder.await();
    EXPECT_EQ(error_of([&] { wait_any(fences, kMoment); }), "Timeout");

    board_->gate.open();
    wait_all(std::span(fences).first(kBatch - 1), kPatience);
    EXPECT_TRUE(stays_blocked(stream));
    board_->second_gate.open();
    stream.synchronize();
    EXPECT_EQ(board_->payload.matches, 1U);
  });
  recorder.join();
}

TEST_P(Batches, AnEventTwiceOrTooFewSequencesAreRefusedAndNoneIsFine) {
  in_child([&] {
    const Stream stream = native(new_stream());
    std::vector<Event> events(2);
    std::vector<std::uint64_t> too_few(1);
    EXPECT_EQ(error_of([&] { record_all(events, stream, too_few); }), "InvalidArgument");
    events.push_back(Event::from_ipc_handle(events.front().ipc_handle()));
    EXPECT_EQ(error_of([&] { record_all(events, stream); }), "InvalidArgument");
    EXPECT_TRUE(std::ranges::none_of(events, &Event::is_recorded));
    record_all({}, stream);
    wait_all({}, stream);
  });
}

EVRING_ON_GPU_BACKENDS(GpuBatches);

}  // namespace
}  // namespace evring::test
