// Chooses among the back ends that this build has.
#include "gpu/driver.hpp"

#ifdef EVRING_HAVE_CUDA
#include "gpu/backends/cuda/driver.hpp"
#endif
#ifdef EVRING_HAVE_HIP
#include "gpu/backends/hip/driver.hpp"
#endif

namespace evring::gpu {

std::unique_ptr<Driver> load_driver(evring_backend kind, [[maybe_unused]] Loading loading) {
#ifdef EVRING_HAVE_CUDA
  if (kind == EVRING_BACKEND_CUDA) {
    return load_cuda_driver(loading);
  }
#endif
#ifdef EVRING_HAVE_HIP
  if (kind == EVRING_BACKEND_HIP) {
    return load_hip_driver(loading);
  }
#endif
  base::fail(base::Code::kUnsupported, "this libevring was built without the ",
             kind == EVRING_BACKEND_CUDA ? "CUDA" : "HIP", " back end");
}

}  // namespace evring::gpu
