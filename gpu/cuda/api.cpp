#include "gpu/cuda/api.hpp"

#include "gpu/vendors.hpp"

namespace evring::gpu {

using base::Code;

CudaApi::CudaApi(Loading loading) {
  const Library cuda = cuda_library(loading);
  init = cuda["cuInit"];
  error_name = cuda["cuGetErrorName"];
  device_count = cuda["cuDeviceGetCount"];
  device_at = cuda["cuDeviceGet"];
  device_uuid = cuda["cuDeviceGetUuid_v2"];
  device_attribute = cuda["cuDeviceGetAttribute"];
  context_id = cuda["cuCtxGetId"];
  context_device = cuda["cuCtxGetDevice"];
  current_context = cuda["cuCtxGetCurrent"];
  push_context = cuda["cuCtxPushCurrent_v2"];
  pop_context = cuda["cuCtxPopCurrent_v2"];
  stream_context = cuda["cuStreamGetCtx"];
  stream_id = cuda["cuStreamGetId"];
  stream_capture_status = cuda["cuStreamIsCapturing"];
  create_stream = cuda["cuStreamCreate"];
  query_stream = cuda["cuStreamQuery"];
  // The first versions of these three need a kernel module option.
  write_value = cuda["cuStreamWriteValue64_v2"];
  wait_value = cuda["cuStreamWaitValue64_v2"];
  batch = cuda["cuStreamBatchMemOp_v2"];
  register_memory = cuda["cuMemHostRegister_v2"];
  device_pointer = cuda["cuMemHostGetDevicePointer_v2"];
  pointer_attribute = cuda["cuPointerGetAttribute"];
  exchange_capture_mode = cuda["cuThreadExchangeStreamCaptureMode"];
  primary_state = cuda["cuDevicePrimaryCtxGetState"];
  retain_primary = cuda["cuDevicePrimaryCtxRetain"];
  release_primary = cuda["cuDevicePrimaryCtxRelease_v2"];
  synchronize_context = cuda["cuCtxSynchronize"];
  fill = cuda["cuMemsetD32Async"];
  create_event = cuda["cuEventCreate"];
  query_event = cuda["cuEventQuery"];
  destroy_event = cuda["cuEventDestroy_v2"];
  load_module = cuda["cuModuleLoadData"];
  module_function = cuda["cuModuleGetFunction"];
  launch = cuda["cuLaunchKernel"];
  launch_host_function = cuda["cuLaunchHostFunc"];
  copy = cuda["cuMemcpyAsync"];
  create_user_object = cuda["cuUserObjectCreate"];
  release_user_object = cuda["cuUserObjectRelease"];
  give_to_graph = cuda["cuGraphRetainUserObject"];
  capture_info = cuda["cuStreamGetCaptureInfo_v2"];
  stream_contexts = cuda.optional("cuStreamGetCtx_v2");
  record_context = cuda.optional("cuCtxRecordEvent");
}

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
