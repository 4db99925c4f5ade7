#include "client/gpu/cuda_api.hpp"

#include <dlfcn.h>

namespace evring::client::gpu {
namespace {

using base::Code;

void* open_library(Loading loading) {
  void* library =
      dlopen("libcuda.so.1", RTLD_NOW | (loading == Loading::kOnlyIfInUse ? RTLD_NOLOAD : 0));
  if (library == nullptr) {
    const char* why = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread in glibc.
    base::fail(Code::kUnsupported,
               "there is no CUDA driver: ", why != nullptr ? why : "not loaded");
  }
  return library;
}

// Converts to whichever function pointer it initialises.
struct Symbol {
  void* library;
  const char* name;

  template <class Function>
  operator Function*() const {
    void* address = dlsym(library, name);
    if (address == nullptr) {
      base::fail(Code::kUnsupported, "the CUDA driver lacks ", name,
                 "; evring needs CUDA 12 or later");
    }
    return reinterpret_cast<Function*>(address);
  }
};

}  // namespace

CudaApi::CudaApi(Loading loading) {
  const auto find = [library = open_library(loading)](const char* name) {
    return Symbol{library, name};
  };
  init = find("cuInit");
  error_name = find("cuGetErrorName");
  device_count = find("cuDeviceGetCount");
  device_at = find("cuDeviceGet");
  device_uuid = find("cuDeviceGetUuid_v2");
  device_attribute = find("cuDeviceGetAttribute");
  context_id = find("cuCtxGetId");
  context_device = find("cuCtxGetDevice");
  current_context = find("cuCtxGetCurrent");
  push_context = find("cuCtxPushCurrent_v2");
  pop_context = find("cuCtxPopCurrent_v2");
  stream_context = find("cuStreamGetCtx");
  stream_id = find("cuStreamGetId");
  stream_capture_status = find("cuStreamIsCapturing");
  create_stream = find("cuStreamCreate");
  query_stream = find("cuStreamQuery");
  // The first versions of these three need a kernel module option.
  write_value = find("cuStreamWriteValue64_v2");
  wait_value = find("cuStreamWaitValue64_v2");
  batch = find("cuStreamBatchMemOp_v2");
  register_memory = find("cuMemHostRegister_v2");
  device_pointer = find("cuMemHostGetDevicePointer_v2");
  pointer_attribute = find("cuPointerGetAttribute");
  exchange_capture_mode = find("cuThreadExchangeStreamCaptureMode");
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

}  // namespace evring::client::gpu
