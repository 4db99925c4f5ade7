// This file is compiled as `--default-stream per-thread` would have it.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#define HIP_API_PER_THREAD_DEFAULT_STREAM

#include <gtest/gtest.h>

#include <cstdint>
#include <evring/evring.hpp>

namespace {

constexpr std::uintptr_t kPerThread = 2;  // cudaStreamPerThread and hipStreamPerThread.

std::uintptr_t address_of(evring_stream stream) {
  return reinterpret_cast<std::uintptr_t>(stream.pointer);
}

TEST(PerThreadDefaultStream, StreamZeroIsTheThreadsOwnAndNoOtherChanges) {
  EXPECT_EQ(address_of(evring_cuda_stream(nullptr)), kPerThread);
  EXPECT_EQ(address_of(evring_hip_stream(nullptr)), kPerThread);
  EXPECT_EQ(address_of(evring::Stream(static_cast<CUstream_st*>(nullptr)).native()), kPerThread);
  EXPECT_EQ(address_of(evring::Stream(static_cast<ihipStream_t*>(nullptr)).native()), kPerThread);
  EXPECT_EQ(address_of(evring_cuda_stream(reinterpret_cast<void*>(1))), 1U);  // The legacy one.
}

}  // namespace
