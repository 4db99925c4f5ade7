// One suite for every back end. `--gtest_filter='*/cuda'` picks the real GPU, and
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

enum class Backend : std::uint8_t { kHost, kCudaSim, kCuda };

std::string backend_name(const testing::TestParamInfo<Backend>& info);

class Conformance : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;

  [[nodiscard]] static bool on_real_gpu() { return GetParam() == Backend::kCuda; }
  [[nodiscard]] static int gpu_count();

  // For children. A GPU's streams are in the primary context of device 0, made on first use.
  TestStream& new_stream();
  cuda::Context& primary_context();
  static void load_driver();

  Shared<Board> board_;

 private:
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

#define EVRING_ON_EVERY_BACKEND(suite) \
  INSTANTIATE_TEST_SUITE_P(            \
      , suite, testing::Values(Backend::kHost, Backend::kCudaSim, Backend::kCuda), backend_name)

#define EVRING_ON_GPU_BACKENDS(suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(Backend::kCudaSim, Backend::kCuda), \
                           backend_name)
