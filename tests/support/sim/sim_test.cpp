// A lenient simulator would pass a library that fails on a GPU, so its strictness is tested.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>

#include "tests/support/child.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"
#include "tests/support/sim/queue.hpp"

namespace evring::test {
namespace {

constexpr std::chrono::milliseconds kMoment{30};
constexpr cuda::Context::Kind kCreated = cuda::Context::Kind::kCreated;

void simulate(const std::function<void(Shared<Board>&, cuda::Context&, cuda::Stream&)>& body) {
  in_child([&] {
    ASSERT_TRUE(cuda::load(cuda::Flavor::kSimulated));
    Shared<Board> board;
    cuda::Context context(board, 0, kCreated);
    cuda::Stream stream(context);
    body(board, context, stream);
  });
}

CUresult write(const cuda::Stream& stream, CUdeviceptr address) {
  return EVRING_CUDA_FUNCTION(cuStreamWriteValue64)(stream.native(), address, 1, 0);
}

std::uint64_t id_of(const cuda::Context& context) {
  unsigned long long id = 0;
  EVRING_CUDA_CALL(cuCtxGetId, context.native(), &id);
  return id;
}

TEST(SimulatedCuda, StreamsReachOnlyTheirOwnContextsRegistrations) {
  simulate([](Shared<Board>& board, cuda::Context& context, cuda::Stream& stream) {
    const cuda::Context other(board, 0, kCreated);
    EXPECT_EQ(write(stream, context.payload()), CUDA_ERROR_INVALID_CONTEXT);
    const cuda::Current current(context.native());
    EXPECT_EQ(write(stream, other.payload()), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(write(stream, reinterpret_cast<CUdeviceptr>(board.get())), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(write(stream, context.payload() + sizeof(Board)), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(write(stream, context.payload()), CUDA_SUCCESS);
    stream.synchronize();
  });
}

TEST(SimulatedCuda, AllOnesReleasesNoWait) {
  simulate([](Shared<Board>& board, cuda::Context&, cuda::Stream& stream) {
    board->gate.word = UINT64_MAX;
    stream.hold(board->gate);
    EXPECT_FALSE(eventually([&] { return stream.idle(); }, kMoment));
    board->gate.word = INT64_MAX;
    stream.synchronize();
  });
}

TEST(SimulatedCuda, AFullQueueBlocksTheHost) {
  simulate([](Shared<Board>& board, cuda::Context&, cuda::Stream& stream) {
    for (std::size_t i = 0; i < sim::Queue::kDepth; ++i) {
      stream.hold(board->gate);
    }
    auto one_more = std::async(std::launch::async, [&] { stream.fill(1); });
    EXPECT_TRUE(one_more.wait_for(kMoment) == std::future_status::timeout);
    board->gate.open();
    one_more.get();
    stream.synchronize();
  });
}

TEST(SimulatedCuda, AContextsAddressRepeatsButNotItsId) {
  simulate([](Shared<Board>& board, cuda::Context& context, cuda::Stream&) {
    const std::uint64_t id = id_of(context);
    context.destroy();
    const cuda::Context successor(board, 0, kCreated);
    EXPECT_EQ(successor.native(), context.native());
    EXPECT_NE(id_of(successor), id);
    EXPECT_EQ(write(cuda::Stream(successor), context.payload()), CUDA_ERROR_INVALID_VALUE);
  });
}

TEST(SimulatedCuda, AQueryInvalidatesAnotherStreamsCapture) {
  simulate([](Shared<Board>&, cuda::Context& context, cuda::Stream& stream) {
    const cuda::Stream other(context);
    EVRING_CUDA_CALL(cuStreamBeginCapture, stream.native(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    EXPECT_EQ(EVRING_CUDA_FUNCTION(cuStreamQuery)(other.native()),
              CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CUgraph graph = nullptr;
    EXPECT_EQ(EVRING_CUDA_FUNCTION(cuStreamEndCapture)(stream.native(), &graph),
              CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  });
}

}  // namespace
}  // namespace evring::test
