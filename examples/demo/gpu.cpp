// The driver is loaded at run time so that the demo also runs without one. A program that links
// CUDA would simply call it.
#include "gpu.hpp"

#ifdef EVRING_HAVE_CUDA
#include <cuda.h>
#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace {

template <class Function>
void call(const std::string& name, auto... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name.c_str());
  if (const CUresult result = reinterpret_cast<Function*>(function)(arguments...);
      result != CUDA_SUCCESS) {
    throw std::runtime_error(name + " failed with CUDA error " + std::to_string(result));
  }
}

}  // namespace

std::optional<evring::Stream> stream_on_gpu() {
  if (evring::device_count(EVRING_BACKEND_CUDA) == 0) {  // This starts the driver.
    return std::nullopt;
  }
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  call<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain", &context, 0);
  call<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent", context);
  call<decltype(cuStreamCreate)>("cuStreamCreate", &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}
#else
std::optional<evring::Stream> stream_on_gpu() { return std::nullopt; }
#endif
