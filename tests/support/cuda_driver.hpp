// The CUDA driver as tests call it: loaded at run time, real or simulated.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace evring::test::cuda {

enum class Flavor : std::uint8_t { kReal, kSimulated };

// Loads libcuda.so.1 without initialising it. libevring then finds the same one, by its soname.
// Fails where there is no driver of that flavor.
[[nodiscard]] bool load(Flavor flavor);
[[nodiscard]] bool is_loaded();
[[nodiscard]] bool is_simulated();

// Throws unless the loaded driver exports `name`.
void* symbol(const char* name);

// Throws unless `result` is CUDA_SUCCESS.
void check(CUresult result, const char* call);

// Initialises the loaded driver. 0 if that fails.
int device_count();

CUuuid device_uuid(int ordinal);
bool has_primary_context(int ordinal);
CUcontext current_context();

}  // namespace evring::test::cuda

#define EVRING_CUDA_TEXT(name) #name

// A driver function, by the versioned name and with the type that cuda.h gives it.
#define EVRING_CUDA_FUNCTION(name)                                                               \
  ([] {                                                                                          \
    static const auto function =                                                                 \
        reinterpret_cast<decltype(&(name))>(evring::test::cuda::symbol(EVRING_CUDA_TEXT(name))); \
    return function;                                                                             \
  }())

// Calls a driver function, and throws if it fails.
#define EVRING_CUDA_CALL(name, ...) \
  evring::test::cuda::check(EVRING_CUDA_FUNCTION(name)(__VA_ARGS__), #name)
