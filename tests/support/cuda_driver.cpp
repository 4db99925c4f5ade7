#include "tests/support/cuda_driver.hpp"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "tests/support/files.hpp"

namespace evring::test::cuda {
namespace {

constexpr const char* kSoname = "libcuda.so.1";

void* loaded_driver() { return dlopen(kSoname, RTLD_NOW | RTLD_NOLOAD); }

void* find_symbol(const char* name) {
  void* driver = loaded_driver();
  return driver != nullptr ? dlsym(driver, name) : nullptr;
}

}  // namespace

bool load(Flavor flavor) {
  const bool simulated = flavor == Flavor::kSimulated;
  const std::string path = simulated ? library_path("sim/libcuda.so.1") : kSoname;
  return dlopen(path.c_str(), RTLD_NOW) != nullptr && is_simulated() == simulated;
}

bool is_loaded() { return loaded_driver() != nullptr; }

bool is_simulated() { return find_symbol("evring_sim_run_orphaned_work") != nullptr; }

void* symbol(const char* name) {
  void* address = find_symbol(name);
  if (address == nullptr) {
    throw std::runtime_error(std::string("no loaded CUDA driver has ") + name);
  }
  return address;
}

void check(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) {
    const char* name = nullptr;
    EVRING_CUDA_FUNCTION(cuGetErrorName)(result, &name);
    throw std::runtime_error(std::string(call) + ": " +
                             (name != nullptr ? name : std::to_string(result)));
  }
}

int device_count() {
  int count = 0;
  if (EVRING_CUDA_FUNCTION(cuInit)(0) == CUDA_SUCCESS) {
    EVRING_CUDA_CALL(cuDeviceGetCount, &count);
  }
  return count;
}

CUuuid device_uuid(int ordinal) {
  CUuuid uuid{};
  EVRING_CUDA_CALL(cuDeviceGetUuid_v2, &uuid, ordinal);
  return uuid;
}

bool has_primary_context(int ordinal) {
  unsigned flags = 0;
  int active = 0;
  EVRING_CUDA_CALL(cuDevicePrimaryCtxGetState, ordinal, &flags, &active);
  return active != 0;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  EVRING_CUDA_CALL(cuCtxGetCurrent, &context);
  return context;
}

}  // namespace evring::test::cuda
