// One suite for every back end. `--gtest_filter='*/cuda'` picks one by its name, and
// $EVRING_TEST_ROUNDS sets the length of the ping-pongs.
//
// A test's body only arranges children: they alone use evring, streams and the driver.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/board.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/shared.hpp"
#include "tests/support/stream.hpp"

namespace evring::test {

namespace cuda {
class Context;
}

enum class Backend : std::uint8_t {
  kHost,
  kCudaSim,
  kCuda,
  kHipSim,
  kHipSimCallbacks,  // It refuses stream waits, so the back end falls back on callbacks.
  kHipOnCudaSim,
  kHipOnCuda,  // HIP's calls, forwarded to an NVIDIA GPU.
  kHip,
};

std::string backend_name(const testing::TestParamInfo<Backend>& info);

class Conformance : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;

  [[nodiscard]] static bool on_real_gpu() { return on_nvidia() || GetParam() == Backend::kHip; }
  [[nodiscard]] static bool on_hip() { return GetParam() >= Backend::kHipSim; }
  [[nodiscard]] static int gpu_count();

  // For children. A GPU's streams are in the primary context of device 0, made on first use.
  TestStream& new_stream();
  cuda::Context& primary_context();
  // CUDA's, which is simulated unless the test is on an NVIDIA GPU.
  static void load_driver();
  static void load_hip();

  [[nodiscard]] Daemon& daemon() { return daemon_.value(); }

  Shared<Board> board_;

 private:
  static bool on_nvidia() {
    return GetParam() == Backend::kCuda || GetParam() == Backend::kHipOnCuda;
  }
  static bool is_forwarded() {
    return GetParam() == Backend::kHipOnCudaSim || GetParam() == Backend::kHipOnCuda;
  }
  std::unique_ptr<TestStream> make_stream();

  std::optional<Daemon> daemon_;
  std::shared_ptr<cuda::Context> context_;
  std::vector<std::unique_ptr<TestStream>> streams_;
};

// For what involves no stream.
class WithDaemon : public testing::Test {
 private:
  Daemon daemon_;
};

}  // namespace evring::test

#define EVRING_CUDA_BACKENDS Backend::kCudaSim, Backend::kCuda
#define EVRING_HIP_BACKENDS                                                                 \
  Backend::kHipSim, Backend::kHipSimCallbacks, Backend::kHipOnCudaSim, Backend::kHipOnCuda, \
      Backend::kHip

#define EVRING_ON(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), backend_name)

#define EVRING_ON_CUDA_BACKENDS(suite) EVRING_ON(suite, EVRING_CUDA_BACKENDS)
#define EVRING_ON_HIP_BACKENDS(suite) EVRING_ON(suite, EVRING_HIP_BACKENDS)
#define EVRING_ON_GPU_BACKENDS(suite) EVRING_ON(suite, EVRING_CUDA_BACKENDS, EVRING_HIP_BACKENDS)
#define EVRING_ON_EVERY_BACKEND(suite) \
  EVRING_ON(suite, Backend::kHost, EVRING_CUDA_BACKENDS, EVRING_HIP_BACKENDS)
