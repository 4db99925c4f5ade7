// Elapsed time, checked against readings of the host's clock on both sides of each record.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <thread>
#include <tuple>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Bracket {
  Clock::time_point before;
  Clock::time_point after;
};

Bracket bracket(const auto& work) {
  const Clock::time_point before = Clock::now();
  work();
  return {before, Clock::now()};
}

Bracket record_now(Event& event, Stream stream) {
  return bracket([&] { event.record(stream).synchronize(kPatience); });
}

// A GPU's own clock may run a little fast or slow.
void expect_between(const Elapsed& elapsed, const Bracket& start, const Bracket& end) {
  const auto slack = elapsed.error + std::chrono::abs(elapsed.time) / 10'000;
  EXPECT_GE((elapsed.time + slack).count(), (end.before - start.after).count());
  EXPECT_LE((elapsed.time - slack).count(), (end.after - start.before).count());
}

std::string error_between(const Fence& start, const Fence& end) {
  return error_of([&] { std::ignore = start.elapsed_time(end); });
}

class Timing : public Conformance {
 protected:
  // Spinning makes the brackets narrow, but would starve a simulated GPU.
  static Event timed_event() {
    return Event(
        {.wait_policy = on_real_gpu() ? WaitPolicy::kSpin : WaitPolicy::kDefault, .timed = true});
  }

  TestStream& prepared_stream() {
    TestStream& stream = new_stream();
    prepare(native(stream));
    return stream;
  }
};

TEST_P(Timing, AThirdProcessReadsTheTimeBetweenRecordsOfTwoOthers) {
  const auto record_when_told = [&](Channel& parent) {
    const Stream stream = native(prepared_stream());
    Event event = timed_event();
    parent.send(event.ipc_handle());
    while (true) {
      parent.await();
      parent.send(record_now(event, stream));
    }
  };
  const Child first(record_when_told);
  const Child second(record_when_told);
  in_child([&] {
    const Event start = receive_event(first);
    const Event end = receive_event(second);
    for (const auto pause : {0ms, 0ms, 1ms, 5ms, 30ms}) {
      first.notify();
      const auto started = first.receive<Bracket>();
      std::this_thread::sleep_for(pause);
      second.notify();
      const auto ended = second.receive<Bracket>();
      const Elapsed elapsed = start.elapsed_time(end);
      expect_between(elapsed, started, ended);
      EXPECT_EQ(end.elapsed_time(start).time.count(), -elapsed.time.count());
      EXPECT_EQ(elapsed.error == 0ns, !on_hip());
    }
  });
}

TEST_P(Timing, ARecordsTimeIsWhenItCompletesAndNotWhenItIsMade) {
  in_child([&] {
    TestStream& stream = prepared_stream();
    Event event = timed_event();
    const Bracket started = record_now(event, native(stream));
    const Fence end = record_behind_gate(stream, event, *board_);
    EXPECT_TRUE(stays_pending(end));
    const Bracket ended = bracket([&] {
      board_->gate.open();
      end.synchronize(kPatience);
    });
    expect_between(event.fence(1).elapsed_time(end), started, ended);
  });
}

TEST_P(Timing, UntimedUnmadePendingOverwrittenAndFailedRecordsEachHaveTheirError) {
  in_child([&] {
    TestStream& stream = prepared_stream();
    Event event = timed_event();
    Event untimed;
    const Fence reference = timed_event().record(kHost);
    const auto expect_error = [&](const Fence& fence, const std::string& error) {
      EXPECT_EQ(error_between(fence, reference), error);
      EXPECT_EQ(error_between(reference, fence), error);
    };
    expect_error(untimed.record(kHost), "Unsupported");
    expect_error(event.fence(), "InvalidArgument");
    expect_error(event.fence(1), "InvalidArgument");

    const Fence first = record_behind_gate(stream, event, *board_);
    expect_error(first, "NotReady");
    board_->gate.open();
    for (std::uint64_t sequence = 2; sequence <= kRingSlots; ++sequence) {
      stream.record(event);
    }
    stream.synchronize();
    expect_error(first, "none");
    stream.record(event).synchronize(kPatience);
    expect_error(first, "Expired");

    event.begin().fail("it is never to have a time");
    ASSERT_EQ(outcome(event.fence()), "Aborted");
    expect_error(event.fence(), "Aborted");
    expect_error(event.fence(kRingSlots), "none");
  });
}

EVRING_ON_EVERY_BACKEND(Timing);

using GpuTiming = Timing;

// For long enough that the clocks drift and are calibrated again.
TEST_P(GpuTiming, HostAndGpuShareAClockWithinTheStatedError) {
  in_child([&] {
    const Stream stream = native(prepared_stream());
    Event on_host = timed_event();
    Event on_gpu = timed_event();
    Elapsed elapsed{};
    for (int round = 0; round < 40; ++round) {
      std::this_thread::sleep_for(round % 4 == 0 ? 80ms : 0ms);
      const Bracket host = record_now(on_host, kHost);
      const Bracket gpu = record_now(on_gpu, stream);
      elapsed = on_host.elapsed_time(on_gpu);
      expect_between(elapsed, host, gpu);
      expect_between(on_gpu.elapsed_time(on_host), gpu, host);
      EXPECT_GT(elapsed.error.count(), 0);
    }
    std::cout << "host to GPU: " << elapsed.time.count() << " ns, with a stated error of "
              << elapsed.error.count() << " ns" << std::endl;
  });
}

EVRING_ON_GPU_BACKENDS(GpuTiming);

using DaemonTiming = WithDaemon;

TEST_F(DaemonTiming, ARecordMadeByRecordEventHasATime) {
  in_child([] {
    Event event({.name = "timed", .timed = true});
    const Bracket started = record_now(event, kHost);
    const Bracket ended = bracket([] {
      const CommandResult result = run_command({program_path("evring"), "record", "timed"});
      EXPECT_EQ(result.exit_code, 0) << result.err;
    });
    const Elapsed elapsed = event.fence(1).elapsed_time(event.fence(2));
    expect_between(elapsed, started, ended);
    EXPECT_EQ(elapsed.error.count(), 0);
  });
}

}  // namespace
}  // namespace evring::test
