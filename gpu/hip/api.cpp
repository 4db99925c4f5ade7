#include "gpu/hip/api.hpp"

#include "gpu/vendors.hpp"

namespace evring::gpu {

using base::Code;

HipApi::HipApi(Loading loading) {
  const Library hip = hip_library(loading);
  if (loading == Loading::kOnlyIfInUse && !has_hip_started(hip)) {
    base::fail(Code::kUnsupported, "HIP is not in use");
  }
  error_name = hip["hipGetErrorName"];
  peek_last_error = hip["hipPeekAtLastError"];
  take_last_error = hip["hipGetLastError"];
  device_count = hip["hipGetDeviceCount"];
  device_uuid = hip["hipDeviceGetUuid"];
  current_device = hip["hipGetDevice"];
  set_device = hip["hipSetDevice"];
  synchronize_device = hip["hipDeviceSynchronize"];
  stream_device = hip["hipGetStreamDeviceId"];  // 5.2 has no hipStreamGetDevice,
  add_callback = hip["hipStreamAddCallback"];   // and no hipLaunchHostFunc.
  stream_capture_status = hip["hipStreamIsCapturing"];
  create_stream = hip["hipStreamCreateWithFlags"];
  destroy_stream = hip["hipStreamDestroy"];
  query_stream = hip["hipStreamQuery"];
  write_value = hip["hipStreamWriteValue64"];
  wait_value = hip["hipStreamWaitValue64"];
  fill = hip["hipMemsetD32Async"];
  copy = hip["hipMemcpyAsync"];
  register_memory = hip["hipHostRegister"];
  device_pointer = hip["hipHostGetDevicePointer"];
  exchange_capture_mode = hip["hipThreadExchangeStreamCaptureMode"];
  stream_id = hip.optional("hipStreamGetId");
}

void HipApi::fail(hipError_t result, const char* call) const {
  // The last is HIP's name for a stream that it does not know.
  const bool bad_stream = result == hipErrorInvalidHandle || result == hipErrorInvalidValue ||
                          result == hipErrorContextIsDestroyed;
  base::fail(bad_stream ? Code::kInvalidArgument : Code::kDeviceError, call, " returned ",
             error_name(result));
}

}  // namespace evring::gpu
