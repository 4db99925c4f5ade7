#pragma once

#include "gpu/backends/hip/api.hpp"

namespace evring::gpu {

// Which stream operations work on registered memory. HIP promises waits on its own signal memory
// only, and refuses all others under GPU_STREAMOPS_CP_WAIT=1.
struct NativeOperations {
  bool writes = false;
  bool waits = false;
};

// Tries them on a stream of its own, in a few milliseconds. If the device is too busy to get to
// that stream within a second, the answer is what the runtime accepts. `word` must be zero,
// and must never be reused, since an operation on it may still be queued.
NativeOperations find_native_operations(const HipApi& api, const Device& device, Location word);

}  // namespace evring::gpu
