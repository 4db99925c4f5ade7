// A libamdhip64.so.7 that forwards the back end's calls to libcuda.so.1, so that it can be tested
// on an NVIDIA GPU. A HIP stream is a CUDA stream, and a device is its primary context.
#include <cuda.h>
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>

namespace {

void* cuda_symbol(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return dlsym(driver, name);
}

#define EVRING_TEXT(name) #name
// By the versioned name and with the type that cuda.h gives it. Throws a failure for entry().
#define EVRING_FORWARD(name, ...)                                                   \
  do {                                                                              \
    static const auto forwarded =                                                   \
        reinterpret_cast<decltype(&(name))>(cuda_symbol(EVRING_TEXT(name)));        \
    if (const CUresult failure =                                                    \
            forwarded != nullptr ? forwarded(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND) { \
      throw Failure{failure};                                                       \
    }                                                                               \
  } while (false)

struct Failure {
  CUresult result;
};

std::atomic<bool> started{false};
std::atomic<int> callbacks_added{0};
thread_local int current_device = 0;

// The vendors number their errors alike.
template <class Body>
hipError_t entry(Body body) {
  try {
    if (!started) {
      EVRING_FORWARD(cuInit, 0);
      started = true;
    }
    body();
    return hipSuccess;
  } catch (const Failure& failure) {
    return static_cast<hipError_t>(failure.result);
  }
}

CUcontext primary_context(int ordinal) {
  static auto& mutex = *new std::mutex;  // Exit handlers still make calls.
  static auto& contexts = *new std::map<int, CUcontext>;
  const std::lock_guard lock(mutex);
  CUcontext& context = contexts[ordinal];
  if (context == nullptr) {
    EVRING_FORWARD(cuDevicePrimaryCtxRetain, &context, ordinal);
  }
  return context;
}

template <class Body>
hipError_t on_device(Body body) {
  return entry([&] {
    EVRING_FORWARD(cuCtxSetCurrent, primary_context(current_device));
    body();
  });
}

CUstream to_cuda(hipStream_t stream) { return reinterpret_cast<CUstream>(stream); }
CUdeviceptr to_cuda(void* address) { return reinterpret_cast<CUdeviceptr>(address); }

// The device's address for registered memory. Any other address is the device's already.
CUdeviceptr device_address(const void* pointer) {
  void* address = const_cast<void*>(pointer);
  static_cast<void>(hipHostGetDevicePointer(&address, address, 0));
  return to_cuda(address);
}

struct Callback {
  hipStream_t stream;
  hipStreamCallback_t function;
  void* data;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] int evring_sim_callbacks_added() { return callbacks_added; }

// CUDA's driver API keeps no last error.
hipError_t hipPeekAtLastError() { return hipSuccess; }
hipError_t hipGetLastError() { return hipSuccess; }

const char* hipGetErrorName(hipError_t result) {
  const char* name = nullptr;
  static_cast<void>(
      entry([&] { EVRING_FORWARD(cuGetErrorName, static_cast<CUresult>(result), &name); }));
  return name != nullptr ? name : "an unknown error";
}

hipError_t hipGetDeviceCount(int* count) {
  return entry([&] { EVRING_FORWARD(cuDeviceGetCount, count); });
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t ordinal) {
  return entry([&] {
    CUuuid found{};
    EVRING_FORWARD(cuDeviceGetUuid_v2, &found, ordinal);
    std::memcpy(uuid->bytes, found.bytes, sizeof found.bytes);
  });
}

hipError_t hipDeviceGetName(char* name, int size, hipDevice_t ordinal) {
  return entry([&] { EVRING_FORWARD(cuDeviceGetName, name, size, ordinal); });
}

hipError_t hipRuntimeGetVersion(int* version) {
  *version = 70'000'000;
  return hipSuccess;
}

hipError_t hipGetDevice(int* ordinal) {
  *ordinal = current_device;
  return hipSuccess;
}

hipError_t hipSetDevice(int ordinal) {
  return entry([&] {
    primary_context(ordinal);
    current_device = ordinal;
  });
}

hipError_t hipDeviceSynchronize() {
  return on_device([] { EVRING_FORWARD(cuCtxSynchronize, ); });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return entry([&] {
    auto exchanged = static_cast<CUstreamCaptureMode>(*mode);
    EVRING_FORWARD(cuThreadExchangeStreamCaptureMode, &exchanged);
    *mode = static_cast<hipStreamCaptureMode>(exchanged);
  });
}

hipError_t hipHostRegister(void* host, size_t size, unsigned int) {
  return on_device([&] {
    EVRING_FORWARD(cuMemHostRegister, host, size,
                   CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  });
}

hipError_t hipHostUnregister(void* host) {
  return on_device([&] { EVRING_FORWARD(cuMemHostUnregister, host); });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return on_device([&] { EVRING_FORWARD(cuStreamSynchronize, to_cuda(stream)); });
}

// From HIP 6 on, the structs of these calls are CUDA's, whatever the headers here say.
hipError_t hipMemCreate(hipMemGenericAllocationHandle_t* handle, size_t size,
                        const hipMemAllocationProp* properties, unsigned long long flags) {
  return entry([&] {
    EVRING_FORWARD(cuMemCreate, reinterpret_cast<CUmemGenericAllocationHandle*>(handle), size,
                   reinterpret_cast<const CUmemAllocationProp*>(properties), flags);
  });
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle) {
  return entry([&] { EVRING_FORWARD(cuMemRelease, to_cuda(static_cast<void*>(handle))); });
}

hipError_t hipMemExportToShareableHandle(void* fd, hipMemGenericAllocationHandle_t handle,
                                         hipMemAllocationHandleType type,
                                         unsigned long long flags) {
  return entry([&] {
    EVRING_FORWARD(cuMemExportToShareableHandle, fd, to_cuda(static_cast<void*>(handle)),
                   static_cast<CUmemAllocationHandleType>(type), flags);
  });
}

// HIP 7.0 takes a pointer to the descriptor.
hipError_t hipMemImportFromShareableHandle(hipMemGenericAllocationHandle_t* handle, void* fd,
                                           hipMemAllocationHandleType type) {
  return entry([&] {
    EVRING_FORWARD(cuMemImportFromShareableHandle,
                   reinterpret_cast<CUmemGenericAllocationHandle*>(handle),
                   reinterpret_cast<void*>(std::intptr_t{*static_cast<int*>(fd)}),
                   static_cast<CUmemAllocationHandleType>(type));
  });
}

hipError_t hipMemAddressReserve(void** address, size_t size, size_t alignment, void* hint,
                                unsigned long long flags) {
  return entry([&] {
    EVRING_FORWARD(cuMemAddressReserve, reinterpret_cast<CUdeviceptr*>(address), size, alignment,
                   to_cuda(hint), flags);
  });
}

hipError_t hipMemAddressFree(void* address, size_t size) {
  return entry([&] { EVRING_FORWARD(cuMemAddressFree, to_cuda(address), size); });
}

hipError_t hipMemMap(void* address, size_t size, size_t offset,
                     hipMemGenericAllocationHandle_t handle, unsigned long long flags) {
  return entry([&] {
    EVRING_FORWARD(cuMemMap, to_cuda(address), size, offset, to_cuda(static_cast<void*>(handle)),
                   flags);
  });
}

hipError_t hipMemUnmap(void* address, size_t size) {
  return entry([&] { EVRING_FORWARD(cuMemUnmap, to_cuda(address), size); });
}

hipError_t hipMemSetAccess(void* address, size_t size, const hipMemAccessDesc* access,
                           size_t count) {
  return entry([&] {
    EVRING_FORWARD(cuMemSetAccess, to_cuda(address), size,
                   reinterpret_cast<const CUmemAccessDesc*>(access), count);
  });
}

hipError_t hipMalloc(void** address, size_t size) {
  return on_device([&] {
    CUdeviceptr allocated = 0;
    EVRING_FORWARD(cuMemAlloc, &allocated, size);
    *address = reinterpret_cast<void*>(allocated);
  });
}

hipError_t hipHostGetDevicePointer(void** address, void* host, unsigned int) {
  return on_device([&] {
    CUdeviceptr found = 0;
    EVRING_FORWARD(cuMemHostGetDevicePointer, &found, host, 0);
    *address = reinterpret_cast<void*>(found);
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned int flags) {
  return on_device([&] {
    CUstream created = nullptr;
    EVRING_FORWARD(cuStreamCreate, &created, flags);
    *stream = reinterpret_cast<hipStream_t>(created);
  });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return on_device([&] { EVRING_FORWARD(cuStreamDestroy, to_cuda(stream)); });
}

int hipGetStreamDeviceId(hipStream_t stream) {
  CUdevice ordinal = -1;
  static_cast<void>(on_device([&] {
    CUcontext context = nullptr;
    EVRING_FORWARD(cuStreamGetCtx, to_cuda(stream), &context);
    EVRING_FORWARD(cuCtxSetCurrent, context);
    EVRING_FORWARD(cuCtxGetDevice, &ordinal);
  }));
  return ordinal;
}

[[gnu::visibility("default")]] hipError_t hipStreamGetId(hipStream_t stream,
                                                         unsigned long long* id) {
  return on_device([&] { EVRING_FORWARD(cuStreamGetId, to_cuda(stream), id); });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return on_device([&] {
    CUstreamCaptureStatus found{};
    EVRING_FORWARD(cuStreamIsCapturing, to_cuda(stream), &found);
    *status = static_cast<hipStreamCaptureStatus>(found);
  });
}

hipError_t hipStreamQuery(hipStream_t stream) {
  return on_device([&] { EVRING_FORWARD(cuStreamQuery, to_cuda(stream)); });
}

hipError_t hipStreamWriteValue64(hipStream_t stream, void* address, uint64_t value, unsigned int) {
  return on_device([&] {
    EVRING_FORWARD(cuStreamWriteValue64, to_cuda(stream), to_cuda(address), value,
                   CU_STREAM_WRITE_VALUE_DEFAULT);
  });
}

hipError_t hipStreamWaitValue64(hipStream_t stream, void* address, uint64_t value,
                                unsigned int flags, uint64_t mask) {
  if (flags != hipStreamWaitValueGte || mask != ~std::uint64_t{0}) {
    return hipErrorNotSupported;
  }
  return on_device([&] {
    EVRING_FORWARD(cuStreamWaitValue64, to_cuda(stream), to_cuda(address), value,
                   CU_STREAM_WAIT_VALUE_GEQ);
  });
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t function, void* data,
                                unsigned int) {
  return on_device([&] {
    const auto run = [](void* owned) {
      const std::unique_ptr<Callback> callback(static_cast<Callback*>(owned));
      callback->function(callback->stream, hipSuccess, callback->data);
    };
    auto callback = std::make_unique<Callback>(Callback{stream, function, data});
    EVRING_FORWARD(cuLaunchHostFunc, to_cuda(stream), run, callback.get());
    static_cast<void>(callback.release());
    ++callbacks_added;
  });
}

hipError_t hipMemsetD32Async(hipDeviceptr_t address, int value, size_t count, hipStream_t stream) {
  return on_device(
      [&] { EVRING_FORWARD(cuMemsetD32Async, to_cuda(address), value, count, to_cuda(stream)); });
}

// One end must be the device's own memory: from host to host, CUDA blocks the caller.
hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind,
                          hipStream_t stream) {
  return on_device([&] {
    EVRING_FORWARD(cuMemcpyAsync, device_address(to), device_address(from), size, to_cuda(stream));
  });
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return on_device([&] {
    EVRING_FORWARD(cuStreamBeginCapture, to_cuda(stream), static_cast<CUstreamCaptureMode>(mode));
  });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return on_device([&] {
    CUgraph captured = nullptr;
    EVRING_FORWARD(cuStreamEndCapture, to_cuda(stream), &captured);
    *graph = reinterpret_cast<hipGraph_t>(captured);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
