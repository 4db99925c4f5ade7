#include "python/binding/current_device.hpp"

#include <dlfcn.h>

#include <initializer_list>

namespace evring::python {
namespace {

// The runtimes' functions return 0 for success.
template <class... Parameters>
using Call = int (*)(Parameters...);

// The stream's owner has loaded it.
void* find_loaded(std::initializer_list<const char*> names) noexcept {
  for (const char* name : names) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)) {
      return library;
    }
  }
  return nullptr;
}

template <class... Parameters>
Call<Parameters...> find_call(void* library, const char* name) noexcept {
  return library != nullptr ? reinterpret_cast<Call<Parameters...>>(dlsym(library, name)) : nullptr;
}

struct CudaCalls {
  void* library = find_loaded({"libcuda.so.1"});
  Call<void**> get_context = find_call<void**>(library, "cuCtxGetCurrent");
  Call<int*> get_device = find_call<int*>(library, "cuCtxGetDevice");
  Call<void**, int> retain_primary = find_call<void**, int>(library, "cuDevicePrimaryCtxRetain");
  Call<void*> push = find_call<void*>(library, "cuCtxPushCurrent_v2");
  Call<void**> pop = find_call<void**>(library, "cuCtxPopCurrent_v2");
};

struct HipCalls {
  void* library =
      find_loaded({"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"});
  Call<int*> get_device = find_call<int*>(library, "hipGetDevice");
  Call<int> set_device = find_call<int>(library, "hipSetDevice");
};

template <class Calls>
const Calls& calls() noexcept {
  static const Calls found;
  return found;
}

}  // namespace

bool has_current_cuda_context() noexcept {
  const auto& cuda = calls<CudaCalls>();
  void* context = nullptr;
  return cuda.get_context != nullptr && cuda.get_context(&context) == 0 && context != nullptr;
}

CurrentDevice::CurrentDevice(evring_device device) noexcept {
  if (device.kind == EVRING_BACKEND_CUDA) {
    enter_cuda(device.ordinal);
  } else {
    enter_hip(device.ordinal);
  }
}

CurrentDevice::~CurrentDevice() {
  if (has_pushed_context_) {
    void* popped = nullptr;
    calls<CudaCalls>().pop(&popped);
  } else if (previous_hip_device_ >= 0) {
    calls<HipCalls>().set_device(previous_hip_device_);
  }
}

void CurrentDevice::enter_cuda(int ordinal) noexcept {
  const auto& cuda = calls<CudaCalls>();
  if (cuda.get_device == nullptr) {
    return;
  }
  int current = -1;
  is_current_ = cuda.get_device(&current) == 0 && current == ordinal;
  if (!is_current_) {
    // Never released, as CUDA's runtime does not either: the last release would drop our work.
    void* primary = nullptr;
    has_pushed_context_ = cuda.retain_primary(&primary, ordinal) == 0 && cuda.push(primary) == 0;
    is_current_ = has_pushed_context_;
  }
}

void CurrentDevice::enter_hip(int ordinal) noexcept {
  const auto& hip = calls<HipCalls>();
  int current = -1;
  if (hip.get_device == nullptr || hip.get_device(&current) != 0) {
    return;
  }
  is_current_ = current == ordinal || hip.set_device(ordinal) == 0;
  previous_hip_device_ = current != ordinal ? current : -1;
}

}  // namespace evring::python
