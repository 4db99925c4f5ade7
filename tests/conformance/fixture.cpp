#include "tests/conformance/fixture.hpp"

#include <array>
#include <stdexcept>

#include "tests/conformance/host_stream.hpp"
#include "tests/support/child.hpp"

#ifdef EVRING_HAVE_CUDA
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"
#endif

namespace evring::test {

std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  constexpr std::array kNames{"host", "cuda_sim", "cuda"};
  return kNames.at(static_cast<std::size_t>(info.param));
}

void Conformance::SetUp() {
  if (GetParam() != Backend::kHost && gpu_count() == 0) {
    GTEST_SKIP() << "needs a build with cuda.h" << (on_real_gpu() ? ", and an NVIDIA GPU" : "");
  }
  daemon_.emplace();
}

TestStream& Conformance::new_stream() {
#ifdef EVRING_HAVE_CUDA
  if (GetParam() != Backend::kHost) {
    return *streams_.emplace_back(std::make_unique<cuda::Stream>(primary_context()));
  }
#endif
  return *streams_.emplace_back(std::make_unique<HostStream>(*board_));
}

#ifdef EVRING_HAVE_CUDA

int Conformance::gpu_count() {
  constexpr int kSimulatedGpus = 2;
  if (!on_real_gpu()) {
    return kSimulatedGpus;
  }
  // This child stays for the whole run, or each test could pay for waking the GPU up.
  static auto* const keeper = new Child([](Channel& parent) {
    parent.send(cuda::load(cuda::Flavor::kReal) ? cuda::device_count() : 0);
    sleep_until_killed();
  });
  static const int count = keeper->receive<int>();
  return count;
}

void Conformance::load_driver() {
  if (!cuda::load(on_real_gpu() ? cuda::Flavor::kReal : cuda::Flavor::kSimulated)) {
    throw std::runtime_error("cannot load the CUDA driver");
  }
}

cuda::Context& Conformance::primary_context() {
  if (!context_) {
    load_driver();
    context_ = std::make_shared<cuda::Context>(board_);
  }
  return *context_;
}

#else

int Conformance::gpu_count() { return 0; }

#endif

}  // namespace evring::test
