#include "gpu/backends/cuda/api.hpp"

namespace evring::gpu {

using base::Code;

void CudaApi::fail(CUresult result, const char* call) const {
  const bool bad_stream =
      result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_CONTEXT ||
      result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_VALUE;
  base::fail(
      bad_stream ? Code::kInvalidArgument : Code::kDeviceError, call, " returned ", name_of(result),
      result == CUDA_ERROR_INVALID_CONTEXT ? "; a default stream needs a current context" : "");
}

std::string CudaApi::name_of(CUresult result) const {
  const char* name = nullptr;
  return error_name(result, &name) == CUDA_SUCCESS
             ? name
             : base::concat("error ", static_cast<int>(result));
}

}  // namespace evring::gpu
