// CUDA's contexts, special streams and graph capture.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <thread>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::test {
namespace {

constexpr cuda::Context::Kind kCreated = cuda::Context::Kind::kCreated;

using CudaStreams = Conformance;

TEST_P(CudaStreams, TwoContextsShareAnEventThatOutlivesTheFirst) {
  in_child([&] {
    load_driver();
    cuda::Context first(board_, 0, kCreated);
    const cuda::Context second(board_, 0, kCreated);
    cuda::Stream in_first(first);
    cuda::Stream in_second(second);
    Event event;
    expect_hand_over(in_first, in_second, event, *board_);
    expect_hand_over(in_second, in_first, event, *board_);

    first.destroy();
    EXPECT_EQ(outcome(in_second.record(event)), "completed");

    // It is likely to get the first one's address, but has none of its registrations.
    const cuda::Context third(board_, 0, kCreated);
    cuda::Stream in_third(third);
    expect_hand_over(in_third, in_second, event, *board_);
    expect_hand_over(in_second, in_third, event, *board_);
    EXPECT_EQ(outcome(event.fence(6), kSeveralProbes), "pending");
  });
}

TEST_P(CudaStreams, AStreamsContextNeedNotBeCurrentAndTheCurrentOneStays) {
  in_child([&] {
    TestStream& from = new_stream();
    TestStream& to = new_stream();
    const cuda::Context other(board_, 0, kCreated);
    Event event;
    expect_hand_over(from, to, event, *board_);
    EXPECT_EQ(cuda::current_context(), other.native());

    std::thread([&] {
      expect_hand_over(from, to, event, *board_);
      EXPECT_EQ(cuda::current_context(), nullptr);
    }).join();
  });
}

TEST_P(CudaStreams, TheNullLegacyAndPerThreadStreamsRecordAndWait) {
  in_child([&] {
    TestStream& ordinary = new_stream();
    Event event;
    for (CUstream handle : {CUstream{}, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
      SCOPED_TRACE(handle);
      cuda::Stream special(primary_context(), handle);
      expect_hand_over(special, ordinary, event, *board_);
      expect_hand_over(ordinary, special, event, *board_);
    }
  });
}

void record_a_lap_behind_gate(TestStream& stream, Event& event, Board& board) {
  record_behind_gate(stream, event, board);
  for (std::uint64_t sequence = 2; sequence <= kRingSlots; ++sequence) {
    stream.record(event);
  }
}

// Only on the lap's own stream would the next record be in order without a wait.
void expect_to_wait_for_the_lap(TestStream& stream, Event& event, Board& board) {
  const Fence lapping = stream.record(event);
  EXPECT_TRUE(stays_pending(lapping));
  board.gate.open();
  EXPECT_EQ(outcome(lapping), "completed");
  EXPECT_TRUE(board.payload.holds(1));
  EXPECT_EQ(outcome(event.fence(kRingSlots)), "completed");
}

TEST_P(CudaStreams, ADestroyedStreamsRecordsCompleteAndItsSuccessorIsNotTakenForIt) {
  in_child([&] {
    cuda::Stream destroyed(primary_context());
    Event event;
    record_a_lap_behind_gate(destroyed, event, *board_);
    EVRING_CUDA_CALL(cuStreamDestroy, destroyed.native());
    expect_to_wait_for_the_lap(new_stream(), event, *board_);
  });
}

TEST_P(CudaStreams, ThePerThreadStreamsOfTwoThreadsAreNotTakenForOne) {
  in_child([&] {
    cuda::Stream per_thread(primary_context(), CU_STREAM_PER_THREAD);
    Event event;
    record_a_lap_behind_gate(per_thread, event, *board_);
    std::thread([&] {
      const cuda::Current current(primary_context().native());
      expect_to_wait_for_the_lap(per_thread, event, *board_);
    }).join();
  });
}

TEST_P(CudaStreams, TheNullStreamIsRefusedWithoutAContextAndNoneIsMade) {
  in_child([&] {
    load_driver();
    Event event;
    EXPECT_EQ(error_of([&] { event.record(CUstream{}); }), "InvalidArgument");
    EXPECT_EQ(event.fence().sequence(), 0U);
    EXPECT_EQ(device_count(EVRING_BACKEND_CUDA), gpu_count());
    EXPECT_EQ(cuda::current_context(), nullptr);
    EXPECT_FALSE(cuda::has_primary_context(0));
  });
}

// Begins with one kernel, in the mode that forbids the most.
void begin_capture(cuda::Stream& stream) {
  EVRING_CUDA_CALL(cuStreamBeginCapture, stream.native(), CU_STREAM_CAPTURE_MODE_GLOBAL);
  stream.fill(7);
}

// Returns how many nodes were captured. Throws if the capture was invalidated.
std::size_t end_capture(const cuda::Stream& stream) {
  CUgraph graph = nullptr;
  std::size_t nodes = 0;
  EVRING_CUDA_CALL(cuStreamEndCapture, stream.native(), &graph);
  EVRING_CUDA_CALL(cuGraphGetNodes, graph, nullptr, &nodes);
  EVRING_CUDA_CALL(cuGraphDestroy, graph);
  return nodes;
}

TEST_P(CudaStreams, ACapturingStreamIsRefusedAndItsCaptureStaysValid) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    Event event;
    const Fence completed = event.record(kHost);
    Promise pending = event.begin();

    // The second time, the library has used the stream before.
    for (std::uint64_t latest = 2; latest <= 3; ++latest) {
      begin_capture(stream);
      EXPECT_EQ(error_of([&] { stream.record(event); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.wait(event); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.wait(completed); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.wait(pending.fence()); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.wait_ahead(event.fence(9)); }), "Unsupported");
      EXPECT_EQ(end_capture(stream), 1U);
      EXPECT_EQ(outcome(stream.record(event, latest + 1)), "completed");
    }
    pending.complete();
  });
}

// The first record registers memory, and a pending one is probed: a capture forbids both.
TEST_P(CudaStreams, RecordingLeavesAnotherStreamsCaptureValid) {
  in_child([&] {
    cuda::Stream capturing(primary_context());
    TestStream& stream = new_stream();
    Event event;
    begin_capture(capturing);
    const Fence fence = record_behind_gate(stream, event, *board_);
    EXPECT_EQ(outcome(fence, kSeveralProbes), "pending");
    board_->gate.open();
    EXPECT_EQ(outcome(fence), "completed");
    EXPECT_EQ(end_capture(capturing), 1U);
  });
}

EVRING_ON_CUDA_BACKENDS(CudaStreams);

}  // namespace
}  // namespace evring::test
