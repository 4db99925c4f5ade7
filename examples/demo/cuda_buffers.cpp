// Buffers in GPU memory, shared through CUDA's IPC handles. The driver is loaded at run time so
// that the demo also runs without one; a program that links CUDA would simply call it.
#include <cuda.h>
#include <dlfcn.h>

#include <bit>
#include <stdexcept>

#include "buffers.hpp"

// cuda.h turns some names into those of later versions, which is what the inner macro sees.
#define CUDA_SYMBOL(name) reinterpret_cast<decltype(&(name))>(driver_symbol(#name))
#define CUDA_CALL(name, ...)                         \
  [&] {                                              \
    static const auto kFunction = CUDA_SYMBOL(name); \
    check(kFunction(__VA_ARGS__), #name);            \
  }()

namespace {

void* driver_symbol(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* symbol = driver != nullptr ? dlsym(driver, name) : nullptr;
  if (symbol == nullptr) {
    throw std::runtime_error(dlerror());
  }
  return symbol;
}

void check(CUresult result, const std::string& call) {
  if (result != CUDA_SUCCESS) {
    throw std::runtime_error(call + " failed with CUDA error " + std::to_string(result));
  }
}

// Everything here lasts until the process ends.
class CudaBuffers : public Buffers {
 public:
  CudaBuffers(Storage& storage, Role role) {
    CUcontext context = nullptr;
    CUDA_CALL(cuInit, 0);
    CUDA_CALL(cuDeviceGet, &device_, 0);
    CUDA_CALL(cuDevicePrimaryCtxRetain, &context, device_);
    CUDA_CALL(cuCtxSetCurrent, context);
    CUDA_CALL(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);

    if (role == Role::kProducer) {
      CUipcMemHandle handle;
      CUDA_CALL(cuMemAlloc, &buffers_, kBuffers * sizeof(Buffer));
      CUDA_CALL(cuIpcGetMemHandle, &handle, buffers_);
      storage.gpu_buffers_handle = std::to_array(handle.reserved);
    } else {
      const auto handle = std::bit_cast<CUipcMemHandle>(storage.gpu_buffers_handle);
      CUDA_CALL(cuIpcOpenMemHandle, &buffers_, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
      CUDA_CALL(cuMemAllocHost, &copy_, sizeof(Buffer));
    }
  }

  [[nodiscard]] std::string location() const override {
    std::array<char, 256> name{};
    CUDA_CALL(cuDeviceGetName, name.data(), name.size(), device_);
    return std::string("the GPU (") + name.data() + ")";
  }

  [[nodiscard]] evring::Stream stream() const override { return stream_; }

  void fill(std::size_t index, std::uint32_t value) override {
    CUDA_CALL(cuMemsetD32Async, address_of(index), value, std::tuple_size_v<Buffer>, stream_);
  }

  const Buffer& copy_out(std::size_t index) override {
    CUDA_CALL(cuMemcpyDtoHAsync, copy_, address_of(index), sizeof(Buffer), stream_);
    return *static_cast<const Buffer*>(copy_);
  }

 private:
  [[nodiscard]] CUdeviceptr address_of(std::size_t index) const {
    return buffers_ + index * sizeof(Buffer);
  }

  CUdevice device_ = 0;
  CUstream stream_ = nullptr;
  CUdeviceptr buffers_ = 0;
  void* copy_ = nullptr;
};

}  // namespace

std::unique_ptr<Buffers> cuda_buffers(Storage& storage, Role role) {
  return std::make_unique<CudaBuffers>(storage, role);
}
