#include "tests/integration/conformance/native.hpp"

#include <memory>

#ifdef EVRING_HAVE_CUDA
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"
#endif
#ifdef EVRING_HAVE_HIP
#include "tests/support/hip_stream.hpp"
#endif

namespace evring::test {

Stream native([[maybe_unused]] const TestStream& stream) {
#ifdef EVRING_HAVE_CUDA
  if (const auto* on_cuda = dynamic_cast<const cuda::Stream*>(&stream)) {
    return on_cuda->native();
  }
#endif
#ifdef EVRING_HAVE_HIP
  if (const auto* on_hip = dynamic_cast<const hip::Stream*>(&stream)) {
    return on_hip->native();
  }
#endif
  return kHost;
}

Device device_of(const TestStream& stream) { return {native(stream).native().kind, 0}; }

StatusWord::StatusWord(const TestStream& stream) {
  prepare(native(stream));
#ifdef EVRING_HAVE_CUDA
  if (const auto* on_cuda = dynamic_cast<const cuda::Stream*>(&stream)) {
    CUdeviceptr word = 0;
    void* copy = nullptr;
    EVRING_CUDA_CALL(cuMemAlloc, &word, sizeof *word_);
    EVRING_CUDA_CALL(cuMemAllocHost, &copy, sizeof *word_);
    word_ = reinterpret_cast<std::uint32_t*>(word);
    read_ = [=] {
      on_cuda->synchronize();
      EVRING_CUDA_CALL(cuMemcpyDtoHAsync, copy, word, sizeof(std::uint32_t), on_cuda->native());
      on_cuda->synchronize();
      return *static_cast<const std::uint32_t*>(copy);
    };
  }
#endif
#ifdef EVRING_HAVE_HIP
  if (const auto* on_hip = dynamic_cast<const hip::Stream*>(&stream)) {
    const auto word = std::make_shared<hip::DeviceWord>();
    word_ = word->get();
    read_ = [=] { return word->read(*on_hip); };
  }
#endif
}

}  // namespace evring::test
