#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

#include "gpu/driver.hpp"

namespace evring::gpu {

// The part of libcuda.so.1 that the back end uses. Every symbol is in CUDA 12.0, but for the
// last two.
struct CudaApi {
  explicit CudaApi(Loading loading);

  // Throws kInvalidArgument where the caller's stream is at fault, and kDeviceError otherwise.
  void check(CUresult result, const char* call) const {
    if (result != CUDA_SUCCESS) [[unlikely]] {
      fail(result, call);
    }
  }
  [[noreturn]] void fail(CUresult result, const char* call) const;
  [[nodiscard]] std::string name_of(CUresult result) const;

  decltype(&cuInit) init;
  decltype(&cuGetErrorName) error_name;
  decltype(&cuDeviceGetCount) device_count;
  decltype(&cuDeviceGet) device_at;
  decltype(&cuDeviceGetUuid) device_uuid;
  decltype(&cuDeviceGetAttribute) device_attribute;
  decltype(&cuCtxGetId) context_id;
  decltype(&cuCtxGetDevice) context_device;
  decltype(&cuCtxGetCurrent) current_context;
  decltype(&cuCtxPushCurrent) push_context;
  decltype(&cuCtxPopCurrent) pop_context;
  decltype(&cuStreamGetCtx) stream_context;
  decltype(&cuStreamGetId) stream_id;
  decltype(&cuStreamIsCapturing) stream_capture_status;
  decltype(&cuStreamCreate) create_stream;
  decltype(&cuStreamQuery) query_stream;
  decltype(&cuStreamWriteValue64) write_value;
  decltype(&cuStreamWaitValue64) wait_value;
  decltype(&cuStreamBatchMemOp) batch;
  decltype(&cuMemHostRegister) register_memory;
  decltype(&cuMemHostGetDevicePointer) device_pointer;
  decltype(&cuPointerGetAttribute) pointer_attribute;
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode;
  decltype(&cuDevicePrimaryCtxGetState) primary_state;
  decltype(&cuDevicePrimaryCtxRetain) retain_primary;
  decltype(&cuDevicePrimaryCtxRelease) release_primary;
  decltype(&cuCtxSynchronize) synchronize_context;
  decltype(&cuMemsetD32Async) fill;
  decltype(&cuEventCreate) create_event;
  decltype(&cuEventQuery) query_event;
  decltype(&cuEventDestroy) destroy_event;
  decltype(&cuModuleLoadData) load_module;
  decltype(&cuModuleGetFunction) module_function;
  decltype(&cuLaunchKernel) launch;
  decltype(&cuLaunchHostFunc) launch_host_function;
  decltype(&cuMemcpyAsync) copy;
  decltype(&cuUserObjectCreate) create_user_object;
  decltype(&cuUserObjectRelease) release_user_object;
  decltype(&cuGraphRetainUserObject) give_to_graph;
  PFN_cuStreamGetCaptureInfo_v11030 capture_info;

  // Null before CUDA 12.5.
  CUresult (*stream_contexts)(CUstream, CUcontext*, void** green);
  CUresult (*record_context)(CUcontext, CUevent);
};

// Makes a context current for a scope, unless it is already.
class Current {
 public:
  // For work on a stream. A default one belongs to the current context, which may be a green one.
  Current(const CudaApi& api, CUcontext context, void* stream) : api_(api) {
    if (stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
      enter(context);
    }
  }
  Current(const CudaApi& api, CUcontext context) : api_(api) { enter(context); }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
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

// Lets this thread make calls that would otherwise spoil a capture on some other stream.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const CudaApi& api) : api_(api) { api.exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { api_.exchange_capture_mode(&mode_); }

 private:
  const CudaApi& api_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace evring::gpu
