#include "bench/harness/gpu.hpp"

#include <array>

#include "bench/harness/samples.hpp"

namespace evring::bench {
namespace {

CUdevice first_device() {
  require(test::cuda::load(test::cuda::Flavor::kReal), "the CUDA driver is not installed");
  CUdevice device = 0;
  EVRING_CUDA_CALL(cuInit, 0);
  EVRING_CUDA_CALL(cuDeviceGet, &device, 0);
  return device;
}

}  // namespace

std::string describe_gpu() {
  const CUdevice device = first_device();
  std::array<char, 256> name{};
  int version = 0;
  EVRING_CUDA_CALL(cuDeviceGetName, name.data(), name.size(), device);
  EVRING_CUDA_CALL(cuDriverGetVersion, &version);
  return std::string(name.data()) + ", CUDA " + std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

Gpu::Gpu(std::span<std::byte> memory) : host_memory_(memory.data()) {
  const CUdevice device = first_device();
  CUcontext context = nullptr;
  EVRING_CUDA_CALL(cuDevicePrimaryCtxSetFlags, device, CU_CTX_SCHED_SPIN);
  EVRING_CUDA_CALL(cuDevicePrimaryCtxRetain, &context, device);
  EVRING_CUDA_CALL(cuCtxSetCurrent, context);
  EVRING_CUDA_CALL(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
  EVRING_CUDA_CALL(cuMemHostRegister, host_memory_, memory.size(), CU_MEMHOSTREGISTER_DEVICEMAP);
  EVRING_CUDA_CALL(cuMemHostGetDevicePointer, &device_memory_, host_memory_, 0);
}

}  // namespace evring::bench
