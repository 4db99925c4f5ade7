// Parts of CUDA that the simulated driver lacks: green contexts, resets, and kinds of memory.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <thread>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::test {
namespace {

using CudaDriverFeatures = Conformance;

#if CUDA_VERSION >= 12050
CUgreenCtx create_green_context() {
  CUdevResource whole{};
  CUdevResource part{};
  unsigned parts = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  EVRING_CUDA_CALL(cuDeviceGetDevResource, 0, &whole, CU_DEV_RESOURCE_TYPE_SM);
  EVRING_CUDA_CALL(cuDevSmResourceSplitByCount, &part, &parts, &whole, nullptr, 0, 16);
  EVRING_CUDA_CALL(cuDevResourceGenerateDesc, &description, &part, 1);
  EVRING_CUDA_CALL(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  return green;
}

TEST_P(CudaDriverFeatures, ALastingRecordOnAGreenContextsStreamCompletes) {
  in_child([&] {
    const cuda::Context& primary = primary_context();
    CUgreenCtx green = create_green_context();
    CUstream handle = nullptr;
    EVRING_CUDA_CALL(cuGreenCtxStreamCreate, &handle, green, CU_STREAM_NON_BLOCKING, 0);
    cuda::Stream stream(primary, handle);
    Event event({.timed = true});
    EXPECT_EQ(outcome(stream.record(event)), "completed");
    const Fence lasting = record_behind_gate(stream, event, *board_);
    EXPECT_EQ(outcome(lasting, 2 * kSeveralProbes), "pending");
    board_->gate.open();
    EXPECT_EQ(outcome(lasting), "completed");

    stream.synchronize();
    EVRING_CUDA_CALL(cuStreamDestroy, handle);
    EVRING_CUDA_CALL(cuGreenCtxDestroy, green);
    synchronize(cuda_device(0));
    EXPECT_EQ(outcome(new_stream().record(event)), "completed");
  });
}
#endif

TEST_P(CudaDriverFeatures, TimedRecordsWorkAcrossResets) {
  in_child([&] {
    load_driver();
    Event event({.timed = true});
    for (int round = 0; round < 3; ++round) {
      const cuda::Context context(board_);
      cuda::Stream stream(context);
      const Fence start = stream.record(event);
      // So that the reset falls on the time at which the clock is due to be calibrated again.
      std::this_thread::sleep_for(std::chrono::milliseconds(420));
      const Fence end = stream.record(event);
      stream.synchronize();
      EXPECT_GT(start.elapsed_time(end).time.count(), 0);
      EVRING_CUDA_CALL(cuDevicePrimaryCtxReset, 0);
    }
  });
}

TEST_P(CudaDriverFeatures, AStatusWordMayBeInAnyMemoryThatTheDeviceCanWrite) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    CUdeviceptr managed = 0;
    CUdeviceptr pooled = 0;
    void* pinned = nullptr;
    EVRING_CUDA_CALL(cuMemAllocManaged, &managed, 4, CU_MEM_ATTACH_GLOBAL);
    EVRING_CUDA_CALL(cuMemAllocAsync, &pooled, 4, stream.native());
    EVRING_CUDA_CALL(cuMemAllocHost, &pinned, 4);
    for (const CUdeviceptr word : {managed, pooled, reinterpret_cast<CUdeviceptr>(pinned)}) {
      const WaitOptions options{.ahead = true, .status = reinterpret_cast<std::uint32_t*>(word)};
      const auto read = [&] {
        std::uint32_t value = 7;
        stream.synchronize();
        EVRING_CUDA_CALL(cuMemcpy, reinterpret_cast<CUdeviceptr>(&value), word, sizeof value);
        return value;
      };
      Event event;
      event.record(kHost);
      event.fence(2).wait(stream.native(), options);
      event.abort("planned");
      EXPECT_EQ(read(), 1U);
      event.fence(1).wait(stream.native(), options);
      EXPECT_EQ(read(), 0U);
    }
  });
}

EVRING_ON(CudaDriverFeatures, Backend::kCuda);

}  // namespace
}  // namespace evring::test
