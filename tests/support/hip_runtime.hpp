// HIP as tests call it: loaded at run time, and real, simulated or forwarded to CUDA.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>

namespace evring::test::hip {

enum class Flavor : std::uint8_t { kReal, kSimulated, kOnCuda };

// Loads libamdhip64 without starting it. libevring then finds the same one, by its soname.
[[nodiscard]] bool load(Flavor flavor);

// Throws unless the loaded library exports `name`.
void* symbol(const char* name);

// Throws unless `result` is hipSuccess.
void check(hipError_t result, const char* call);

// Starts the loaded runtime. 0 if that fails.
int device_count();

}  // namespace evring::test::hip

// A function of the runtime, with the type that its header gives it.
#define EVRING_HIP_FUNCTION(name) \
  reinterpret_cast<decltype(&(name))>(evring::test::hip::symbol(#name))

// Calls one, and throws if it fails.
#define EVRING_HIP_CALL(name, ...) \
  evring::test::hip::check(EVRING_HIP_FUNCTION(name)(__VA_ARGS__), #name)
