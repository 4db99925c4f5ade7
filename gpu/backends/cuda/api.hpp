#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

#include "gpu/vendor/cuda.hpp"

namespace evring::gpu {

// Continues the table of CUDA's functions with those that only the back end uses, typed by cuda.h.
// All but the last two are in CUDA 12.0.
struct CudaApi : CudaFunctions<CUresult, CUcontext> {
  using CudaFunctions::CudaFunctions;
  using CaptureMode = CUstreamCaptureMode;
  static constexpr CaptureMode kRelaxedCapture = CU_STREAM_CAPTURE_MODE_RELAXED;

  // Throws kInvalidArgument where the caller's stream is at fault, and kDeviceError otherwise.
  void check(CUresult result, const char* call) const {
    if (result != CUDA_SUCCESS) [[unlikely]] {
      fail(result, call);
    }
  }
  [[noreturn]] void fail(CUresult result, const char* call) const;
  [[nodiscard]] std::string name_of(CUresult result) const;

  decltype(&cuGetErrorName) error_name = library["cuGetErrorName"];
  decltype(&cuDeviceGetUuid) device_uuid = library["cuDeviceGetUuid_v2"];
  decltype(&cuDeviceGetAttribute) device_attribute = library["cuDeviceGetAttribute"];
  decltype(&cuCtxGetId) context_id = library["cuCtxGetId"];
  decltype(&cuStreamGetCtx) stream_context = library["cuStreamGetCtx"];
  decltype(&cuStreamGetId) stream_id = library["cuStreamGetId"];
  decltype(&cuStreamIsCapturing) stream_capture_status = library["cuStreamIsCapturing"];
  decltype(&cuStreamCreate) create_stream = library["cuStreamCreate"];
  decltype(&cuStreamQuery) query_stream = library["cuStreamQuery"];
  decltype(&cuStreamSynchronize) synchronize_stream = library["cuStreamSynchronize"];
  // Without _v2, the next three would need an option of the kernel module.
  decltype(&cuStreamWriteValue64) write_value = library["cuStreamWriteValue64_v2"];
  decltype(&cuStreamWaitValue64) wait_value = library["cuStreamWaitValue64_v2"];
  decltype(&cuStreamBatchMemOp) batch = library["cuStreamBatchMemOp_v2"];
  decltype(&cuMemHostRegister) register_memory = library["cuMemHostRegister_v2"];
  decltype(&cuMemHostUnregister) unregister_memory = library["cuMemHostUnregister"];
  decltype(&cuMemHostGetDevicePointer) device_pointer = library["cuMemHostGetDevicePointer_v2"];
  decltype(&cuPointerGetAttribute) pointer_attribute = library["cuPointerGetAttribute"];
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode =
      library["cuThreadExchangeStreamCaptureMode"];
  decltype(&cuDevicePrimaryCtxRelease) release_primary = library["cuDevicePrimaryCtxRelease_v2"];
  decltype(&cuCtxSynchronize) synchronize_context = library["cuCtxSynchronize"];
  decltype(&cuMemsetD32Async) fill = library["cuMemsetD32Async"];
  decltype(&cuEventCreate) create_event = library["cuEventCreate"];
  decltype(&cuEventQuery) query_event = library["cuEventQuery"];
  decltype(&cuEventDestroy) destroy_event = library["cuEventDestroy_v2"];
  decltype(&cuModuleLoadData) load_module = library["cuModuleLoadData"];
  decltype(&cuModuleGetFunction) module_function = library["cuModuleGetFunction"];
  decltype(&cuLaunchKernel) launch = library["cuLaunchKernel"];
  decltype(&cuLaunchHostFunc) launch_host_function = library["cuLaunchHostFunc"];
  decltype(&cuMemcpyAsync) copy = library["cuMemcpyAsync"];
  decltype(&cuUserObjectCreate) create_user_object = library["cuUserObjectCreate"];
  decltype(&cuUserObjectRelease) release_user_object = library["cuUserObjectRelease"];
  decltype(&cuGraphRetainUserObject) give_to_graph = library["cuGraphRetainUserObject"];
  PFN_cuStreamGetCaptureInfo_v11030 capture_info = library["cuStreamGetCaptureInfo_v2"];

  // Null before CUDA 12.5.
  CUresult (*stream_contexts)(CUstream, CUcontext*,
                              void** green) = library.optional("cuStreamGetCtx_v2");
  CUresult (*record_context)(CUcontext, CUevent) = library.optional("cuCtxRecordEvent");
};

// Makes a context current for a scope, unless it is already.
class ScopedContext {
 public:
  // For work on `stream`. A default stream means that of the current context, which may be a green
  // context, so for a default stream the current context is left as it is.
  ScopedContext(const CudaApi& api, CUcontext context, void* stream) : api_(api) {
    if (stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
      enter(context);
    }
  }
  ScopedContext(const CudaApi& api, CUcontext context) : api_(api) { enter(context); }
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;
  ~ScopedContext() {
    if (CUcontext popped = nullptr; pushed_) {
      api_.pop_context(&popped);
    }
  }

 private:
  void enter(CUcontext context) {
    CUcontext current = nullptr;
    api_.check(api_.current_context(&current), "cuCtxGetCurrent");
    if (current != context) [[unlikely]] {
      api_.check(api_.push_context(context), "cuCtxPushCurrent");
      pushed_ = true;
    }
  }

  const CudaApi& api_;
  bool pushed_ = false;
};

}  // namespace evring::gpu
