#include "python/binding/current_device.hpp"

#include "gpu/vendor/cuda.hpp"
#include "gpu/vendor/hip.hpp"

namespace evring::python {
namespace {

// Null unless the process has that driver already, as it does once it has one of its streams.
template <class Functions>
const Functions* find_loaded(const auto&... arguments) noexcept try {
  return new Functions(gpu::Loading::kOnlyIfInUse, arguments...);
} catch (const std::exception&) {
  return nullptr;
}

const gpu::CudaFunctions<>* cuda() noexcept {
  static const auto* const functions = find_loaded<gpu::CudaFunctions<>>();
  return functions;
}

const gpu::HipFunctions<>* hip() noexcept {
  static const auto* const functions = [] {
    auto names = gpu::hip_library_names();
    names.push_back("libamdhip64.so");  // A framework may bring its own copy, with no version.
    return find_loaded<gpu::HipFunctions<>>(names);
  }();
  return functions;
}

}  // namespace

bool has_current_cuda_context() noexcept {
  return cuda() != nullptr && cuda()->has_current_context();
}

CurrentDevice::CurrentDevice(evring_device device) noexcept {
  int current = -1;
  if (device.kind == EVRING_BACKEND_CUDA && cuda() != nullptr) {
    is_current_ = cuda()->context_device(&current) == 0 && current == device.ordinal;
    if (!is_current_) {
      // Like CUDA's runtime, this never releases it. The last release would destroy the context,
      // and the enqueued work with it.
      void* primary = nullptr;
      has_pushed_context_ = cuda()->retain_primary(&primary, device.ordinal) == 0 &&
                            cuda()->push_context(primary) == 0;
      is_current_ = has_pushed_context_;
    }
  } else if (device.kind == EVRING_BACKEND_HIP && hip() != nullptr &&
             hip()->current_device(&current) == 0) {
    is_current_ = current == device.ordinal || hip()->set_device(device.ordinal) == 0;
    previous_hip_device_ = current != device.ordinal ? current : -1;
  }
}

CurrentDevice::~CurrentDevice() {
  if (has_pushed_context_) {
    void* popped = nullptr;
    cuda()->pop_context(&popped);
  } else if (previous_hip_device_ >= 0) {
    hip()->set_device(previous_hip_device_);
  }
}

}  // namespace evring::python
