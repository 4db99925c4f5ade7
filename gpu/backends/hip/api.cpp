#include "gpu/backends/hip/api.hpp"

namespace evring::gpu {

using base::Code;

void HipApi::fail(hipError_t result, const char* call) const {
  // The last is HIP's name for a stream that it does not know.
  const bool bad_stream = result == hipErrorInvalidHandle || result == hipErrorInvalidValue ||
                          result == hipErrorContextIsDestroyed;
  base::fail(bad_stream ? Code::kInvalidArgument : Code::kDeviceError, call, " returned ",
             error_name(result));
}

}  // namespace evring::gpu
