#pragma once

#include <cuda.h>

#include <string>

#include "client/gpu/driver.hpp"

namespace evring::client::gpu {

// The part of libcuda.so.1 that the back end uses. Every symbol is in CUDA 12.0.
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
};

}  // namespace evring::client::gpu
