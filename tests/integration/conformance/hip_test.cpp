// What only the HIP back end does, or does in its own way.
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>
#include <tuple>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/integration/conformance/witness.hpp"
#include "tests/support/hip_stream.hpp"

#ifdef EVRING_HAVE_CUDA
#include "tests/support/cuda_context.hpp"
#endif

namespace evring::test {
namespace {

using Clock = std::chrono::steady_clock;

int callbacks_added() {
  return reinterpret_cast<int (*)()>(hip::symbol("evring_sim_callbacks_added"))();
}

class HipStreams : public Conformance {
 protected:
  hip::Stream& new_hip_stream() { return dynamic_cast<hip::Stream&>(new_stream()); }
};

TEST_P(HipStreams, TheNullAndPerThreadStreamsRecordAndWait) {
  in_child([&] {
    TestStream& ordinary = new_stream();
    Event event;
    for (hipStream_t handle : {hipStream_t{}, hipStreamPerThread}) {
      SCOPED_TRACE(handle);
      hip::Stream special(board_, handle);
      expect_hand_over(special, ordinary, event, *board_);
      expect_hand_over(ordinary, special, event, *board_);
    }
  });
}

TEST_P(HipStreams, ACallbackStandsInOnlyForAWaitThatTheRuntimeRefuses) {
  if (GetParam() == Backend::kHip) {
    GTEST_SKIP() << "the real runtime does not count its callbacks";
  }
  in_child([&] {
    hip::Stream& stream = new_hip_stream();
    Event first;
    Event second;
    Promise one = first.begin();
    Promise other = second.begin();
    const int before = callbacks_added();
    wait_all(std::array{one.fence(), other.fence()}, stream.native());
    const Fence recorded = stream.record(first);
    EXPECT_EQ(callbacks_added() - before, GetParam() == Backend::kHipSimCallbacks ? 1 : 0);

    one.complete();
    EXPECT_TRUE(stays_pending(recorded));
    other.complete();
    EXPECT_EQ(outcome(recorded), "completed");
  });
}

TEST_P(HipStreams, ElapsedTimeCoversTheWorkBetweenTwoRecordsAndStatesAnError) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event({.timed = true});
    const Clock::time_point before = Clock::now();
    const Fence start = stream.record(event);
    EXPECT_EQ(outcome(start), "completed");
    const Fence end = record_behind_gate(stream, event, *board_);
    std::this_thread::sleep_for(kMoment);
    board_->gate.open();
    EXPECT_EQ(outcome(end), "completed");

    const Elapsed elapsed = start.elapsed_time(end);
    EXPECT_TRUE(elapsed.time >= kMoment);
    EXPECT_TRUE(elapsed.time <= Clock::now() - before);
    EXPECT_GT(elapsed.error.count(), 0);
  });
}

TEST_P(HipStreams, AStatusWordTellsWhetherAnyRecordOfABatchFailed) {
  in_child([&] {
    hip::Stream& stream = new_hip_stream();
    const hip::DeviceWord status;
    for (const int failing : {0, -1, 1, 2, -1}) {
      SCOPED_TRACE(failing);
      status.write(stream, 7);
      std::vector<Event> events(3);
      const std::array fences{events[0].fence(1), events[1].fence(1), events[2].fence(1)};
      wait_all(fences, stream.native(), {.ahead = true, .status = status.get()});
      EXPECT_TRUE(stays_blocked(stream));
      for (int i = 0; i < 3; ++i) {
        if (i == failing) {
          events[i].abort("planned");
        } else {
          events[i].record(kHost);
        }
      }
      EXPECT_EQ(status.read(stream), failing >= 0 ? 1U : 0U);
    }
  });
}

TEST_P(HipStreams, SynchronizingTheDeviceWaitsForItsStreams) {
  in_child([&] {
    Event event;
    const Fence fence = record_behind_gate(new_stream(), event, *board_);
    EXPECT_EQ(event.info().device.kind, EVRING_BACKEND_HIP);
    EXPECT_EQ(event.info().device.ordinal, 0);
    const std::jthread opener([&] {
      std::this_thread::sleep_for(kMoment);
      board_->gate.open();
    });
    synchronize(hip_device(0));
    EXPECT_EQ(outcome_now(fence), "completed");
  });
}

// The other stream's record is the first: it runs the probe and registers memory.
TEST_P(HipStreams, ACapturingStreamIsRefusedAndAnothersRecordLeavesTheCaptureValid) {
  in_child([&] {
    hip::Stream& capturing = new_hip_stream();
    TestStream& other = new_stream();
    Event event({.external = true});
    EVRING_HIP_CALL(hipStreamBeginCapture, capturing.native(), hipStreamCaptureModeGlobal);
    const Fence fence = record_behind_gate(other, event, *board_);
    EXPECT_EQ(error_of([&] { capturing.record(event); }), "Unsupported");
    EXPECT_EQ(error_of([&] { capturing.wait(event); }), "Unsupported");
    EXPECT_EQ(outcome(fence, kSeveralProbes), "pending");

    hipGraph_t graph = nullptr;
    EVRING_HIP_CALL(hipStreamEndCapture, capturing.native(), &graph);
    EXPECT_TRUE(capturing.idle());
    board_->gate.open();
    EXPECT_EQ(outcome(fence), "completed");
    EXPECT_EQ(outcome(capturing.record(event, 2)), "completed");
  });
}

#ifdef EVRING_HAVE_CUDA

// The odd records are HIP's and the even ones CUDA's. In the end the one side dies.
TEST_P(HipStreams, AHipProcessAndACudaProcessShareOneEvent) {
  constexpr std::uint64_t kRecords = 400;
  const auto take_turns = [](TestStream& stream, Event& event, std::uint64_t first) {
    for (std::uint64_t sequence = first; sequence <= kRecords; sequence += 2) {
      stream.wait(event.fence(sequence - 1));
      stream.check(sequence - 1);
      stream.fill(sequence);
      stream.record(event, sequence);
    }
    EXPECT_EQ(outcome(event.fence(kRecords)), "completed");
  };
  Child with_hip([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event event;
    parent.send(event.ipc_handle());
    take_turns(stream, event, 1);
    const Fence lost = event.fence(kRecords + 1);
    stream.wait(lost);
    EXPECT_TRUE(stays_blocked(stream));
    parent.notify();
    stream.synchronize();
    EXPECT_EQ(outcome_now(lost), "ProducerLost");
  });
  Child with_cuda([&](Channel& parent) {
    cuda::Stream stream(primary_context());
    Event event = receive_event(parent);
    take_turns(stream, event, 2);
    record_behind_gate(stream, event, *board_);
    parent.notify();
    sleep_until_killed();
  });
  relay_handle(with_hip, with_cuda);
  with_cuda.await();
  with_hip.await();
  with_cuda.kill();
  with_hip.join();
  EXPECT_EQ(board_->payload.matches, kRecords);
}

#endif

EVRING_ON_HIP_BACKENDS(HipStreams);

// ---- What only the simulated runtime can be made to do ------------------------------------------

class HipTrouble : public HipStreams {
 protected:
  // Nothing but libevring relies on stream values here.
  void expect_to_work_despite(const char* flaw) {
    in_child([&] {
      test::apply({{"EVRING_SIM_HIP_FLAW", flaw}});
      TestStream& stream = new_stream();
      Event event;
      Promise promise = event.begin();
      stream.wait(event);
      stream.check(1);
      const Fence recorded = stream.record(event);
      EXPECT_TRUE(stays_pending(recorded));
      board_->payload.fill(1);
      promise.complete();
      EXPECT_EQ(outcome(recorded), "completed");
      EXPECT_EQ(board_->payload.matches, 1U);
      synchronize(hip_device(0));  // The probe has left no stream waiting.
    });
  }

  void expect_device_error(const char* flaw, const std::function<void()>& mishap) {
    Child recorder([&](Channel& parent) {
      test::apply({{"EVRING_SIM_HIP_FLAW", flaw}});
      Event event;
      record_behind_gate(new_stream(), event, *board_);
      parent.send(event.ipc_handle());
      parent.await();
      mishap();
      EXPECT_EQ(outcome(event.fence(1)), "DeviceError");
    });
    Child waiter([&](Channel& parent) { witness_release(parent, new_stream(), *board_); });
    relay_handle(recorder, waiter);
    waiter.await();
    recorder.notify();
    const Testimony seen = hear(waiter);
    EXPECT_EQ(seen.outcome, "DeviceError");
    EXPECT_EQ(seen.culprit, recorder.pid());
    waiter.join();
    recorder.join();
  }

  static void fault() { reinterpret_cast<void (*)()>(hip::symbol("evring_sim_fault_device"))(); }
};

TEST_P(HipTrouble, TheProbeFindsWaitsThatDoNotWait) { expect_to_work_despite("ignores_waits"); }
TEST_P(HipTrouble, TheProbeFindsWaitsThatMissTheHost) { expect_to_work_despite("caches_waits"); }
TEST_P(HipTrouble, TheProbeFindsWritesThatAreLost) { expect_to_work_despite("loses_writes"); }
TEST_P(HipTrouble, TheProbeFindsWritesThatAreRefused) { expect_to_work_despite("refuses_writes"); }

TEST_P(HipTrouble, TheProbeGivesUpOnAQueueThatIsBlocked) {
  in_child([&] {
    test::apply({{"EVRING_SIM_HIP_FLAW", "one_hardware_queue"}});
    Event event;
    const Fence fence = record_behind_gate(new_stream(), event, *board_);
    EXPECT_EQ(outcome_now(fence), "pending");
    board_->gate.open();
    EXPECT_EQ(outcome(fence), "completed");
  });
}

TEST_P(HipTrouble, TheProbesRefusalIsNotLeftAsTheCallersLastError) {
  in_child([&] {
    test::apply({{"GPU_STREAMOPS_CP_WAIT", "1"}});
    TestStream& stream = new_stream();
    Event event;
    std::ignore = EVRING_HIP_FUNCTION(hipGetLastError)();
    stream.record(event);
    EXPECT_EQ(EVRING_HIP_FUNCTION(hipGetLastError)(), hipSuccess);
  });
}

TEST_P(HipTrouble, AFaultReleasesAStreamOfAnotherProcess) { expect_device_error("", fault); }

TEST_P(HipTrouble, ARecordByCallbackDoesNotCompleteAfterAFault) {
  expect_device_error("refuses_writes", fault);
}

TEST_P(HipTrouble, AResetReleasesAStreamOfAnotherProcess) {
  expect_device_error("", [] { EVRING_HIP_CALL(hipDeviceReset, ); });
}

TEST_P(HipTrouble, AStreamsDeviceNeedNotBeCurrentAndTheCurrentOneStays) {
  in_child([&] {
    TestStream& on_0 = new_stream();
    EVRING_HIP_CALL(hipSetDevice, 1);
    TestStream& on_1 = new_stream();
    Event first;
    Event second;
    expect_hand_over(on_0, on_1, first, *board_);
    expect_hand_over(on_1, on_0, second, *board_);
    EXPECT_EQ(first.info().device.ordinal, 0);
    EXPECT_EQ(second.info().device.ordinal, 1);
    EXPECT_EQ(error_of([&] { on_1.record(first); }), "InvalidArgument");

    int current = -1;
    EVRING_HIP_CALL(hipGetDevice, &current);
    EXPECT_EQ(current, 1);
  });
}

TEST_P(HipTrouble, ADestroyedStreamIsRefused) {
  in_child([&] {
    hip::Stream& stream = new_hip_stream();
    EVRING_HIP_CALL(hipStreamDestroy, stream.native());
    Event event;
    EXPECT_EQ(error_of([&] { stream.record(event); }), "InvalidArgument");
    EXPECT_EQ(event.fence().sequence(), 0U);
  });
}

TEST_P(HipTrouble, AskingForAnEventsDeviceDoesNotStartTheRuntime) {
  Child recorder([&](Channel& parent) {
    Event event;
    new_stream().record(event);
    parent.send(event.ipc_handle());
    sleep_until_killed();
  });
  const auto handle = recorder.receive<Handle>();
  in_child([&] {
    load_hip();
    const Event event = Event::from_ipc_handle(handle);
    EXPECT_EQ(event.info().device.kind, EVRING_BACKEND_HIP);
    EXPECT_EQ(event.info().device.ordinal, -1);
    in_child([] { EXPECT_EQ(hip::device_count(), 2) << "HIP was started before this fork"; });
    EXPECT_EQ(hip::device_count(), 2);
    EXPECT_EQ(event.info().device.ordinal, 0);
  });
}

EVRING_ON(HipTrouble, Backend::kHipSim);

// ---- The installed libamdhip64, which needs no GPU for this -------------------------------------

using RealHipLibrary = WithDaemon;

// The back end resolves every symbol before it asks for devices.
TEST_F(RealHipLibrary, HasEverySymbolAndNoDeviceIsAClearError) {
  in_child([] {
    test::apply({{"HIP_VISIBLE_DEVICES", "-1"}});
    Event event;
    try {
      event.record(hipStream_t{});
      ADD_FAILURE() << "a record was made with no device";
    } catch (const Error& error) {
      if (!hip::load(hip::Flavor::kReal)) {
        GTEST_SKIP() << "needs libamdhip64: " << error.what();
      }
      EXPECT_EQ(error.status(), EVRING_UNSUPPORTED);
      EXPECT_STREQ(error.what(), "HIP has no usable device in this process: hipErrorNoDevice");
    }
    EXPECT_EQ(device_count(EVRING_BACKEND_HIP), 0);
    EXPECT_EQ(event.record(kHost).sequence(), 1U);
  });
}

}  // namespace
}  // namespace evring::test
