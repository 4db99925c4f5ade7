#include "tests/integration/conformance/fixture.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "tests/integration/conformance/host_stream.hpp"
#include "tests/support/child.hpp"

#ifdef EVRING_HAVE_CUDA
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"
#endif
#ifdef EVRING_HAVE_HIP
#include "tests/support/hip_stream.hpp"
#endif

namespace evring::test {
namespace {

constexpr int kSimulatedGpus = 2;

// The child stays for the whole run, or each test could pay for waking the GPU up.
[[maybe_unused]] int count_in_child(const auto& count_gpus) {
  static auto* const keeper = new Child([&](Channel& parent) {
    parent.send(count_gpus());
    sleep_until_killed();
  });
  static const int count = keeper->receive<int>();
  return count;
}

int count_cuda_gpus([[maybe_unused]] bool real) {
#ifdef EVRING_HAVE_CUDA
  const auto count = [] { return cuda::load(cuda::Flavor::kReal) ? cuda::device_count() : 0; };
  return real ? count_in_child(count) : kSimulatedGpus;
#else
  return 0;
#endif
}

int count_hip_gpus([[maybe_unused]] bool real) {
#ifdef EVRING_HAVE_HIP
  const auto count = [] {
    return std::filesystem::exists("/dev/kfd") && hip::load(hip::Flavor::kReal)
               ? hip::device_count()
               : 0;
  };
  return real ? count_in_child(count) : kSimulatedGpus;
#else
  return 0;
#endif
}

#if defined(EVRING_HAVE_CUDA) && defined(EVRING_HAVE_HIP)
// libevring gets it as a HIP stream, while CUDA's kernels work on the payload.
class ForwardedStream : public hip::Stream {
 public:
  ForwardedStream(const Shared<Board>& board, const cuda::Context& context)
      : hip::Stream(board), twin_(context, reinterpret_cast<CUstream>(native())) {}

  void fill(std::uint64_t value) override { twin_.fill(value); }
  void check(std::uint64_t value) override { twin_.check(value); }

 private:
  cuda::Stream twin_;
};
#endif

}  // namespace

std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  constexpr std::array kNames{
      "host",        "cuda_sim", "cuda", "hip_sim", "hip_sim_callbacks", "hip_on_cuda_sim",
      "hip_on_cuda", "hip"};
  return kNames.at(static_cast<std::size_t>(info.param));
}

void Conformance::SetUp() {
  if (GetParam() != Backend::kHost && gpu_count() == 0) {
    GTEST_SKIP() << "needs a build with the back end's headers"
                 << (on_nvidia() ? ", and an NVIDIA GPU" : "")
                 << (GetParam() == Backend::kHip ? ", and an AMD GPU" : "");
  }
  daemon_.emplace();
}

int Conformance::gpu_count() {
  const int hip_gpus = count_hip_gpus(GetParam() == Backend::kHip);
  if (on_hip() && (!is_forwarded() || hip_gpus == 0)) {
    return hip_gpus;
  }
  return count_cuda_gpus(on_nvidia());
}

TestStream& Conformance::new_stream() { return *streams_.emplace_back(make_stream()); }

std::unique_ptr<TestStream> Conformance::make_stream() {
#ifdef EVRING_HAVE_HIP
  if (on_hip()) {
    load_hip();
#ifdef EVRING_HAVE_CUDA
    if (is_forwarded()) {
      return std::make_unique<ForwardedStream>(board_, primary_context());
    }
#endif
    return std::make_unique<hip::Stream>(board_);
  }
#endif
#ifdef EVRING_HAVE_CUDA
  if (GetParam() != Backend::kHost) {
    return std::make_unique<cuda::Stream>(primary_context());
  }
#endif
  return std::make_unique<HostStream>(*board_);
}

#ifdef EVRING_HAVE_CUDA

void Conformance::load_driver() {
  if (!cuda::load(on_nvidia() ? cuda::Flavor::kReal : cuda::Flavor::kSimulated)) {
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

#endif

#ifdef EVRING_HAVE_HIP

void Conformance::load_hip() {
  hip::Flavor flavor = GetParam() == Backend::kHip ? hip::Flavor::kReal : hip::Flavor::kSimulated;
#ifdef EVRING_HAVE_CUDA
  if (is_forwarded()) {
    load_driver();
    flavor = hip::Flavor::kOnCuda;
  }
#endif
  if (GetParam() == Backend::kHipSimCallbacks && std::getenv("GPU_STREAMOPS_CP_WAIT") == nullptr) {
    test::apply({{"GPU_STREAMOPS_CP_WAIT", "1"}});
  }
  if (!hip::load(flavor)) {
    throw std::runtime_error("cannot load the HIP runtime");
  }
}

#endif

}  // namespace evring::test
