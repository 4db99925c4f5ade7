#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>

#include "gpu/context.hpp"
#include "gpu/vendor/hip.hpp"

namespace evring::gpu {

// Continues the table of HIP's functions with those that only the back end uses, typed by ROCm's
// headers. They are the same from HIP 5.2 to 7. That is why hipStreamGetDevice and
// hipLaunchHostFunc are not among them: 5.2 has neither.
struct HipApi : HipFunctions<hipError_t> {
  using HipFunctions::HipFunctions;
  using CaptureMode = hipStreamCaptureMode;
  static constexpr CaptureMode kRelaxedCapture = hipStreamCaptureModeRelaxed;

  // Throws kInvalidArgument where the caller's stream is at fault, and kDeviceError otherwise.
  void check(hipError_t result, const char* call) const {
    if (result != hipSuccess) [[unlikely]] {
      fail(result, call);
    }
  }
  [[noreturn]] void fail(hipError_t result, const char* call) const;

  decltype(&hipGetErrorName) error_name = library["hipGetErrorName"];
  decltype(&hipPeekAtLastError) peek_last_error = library["hipPeekAtLastError"];
  decltype(&hipGetLastError) take_last_error = library["hipGetLastError"];
  decltype(&hipGetDeviceCount) device_count = library["hipGetDeviceCount"];
  decltype(&hipDeviceGetUuid) device_uuid = library["hipDeviceGetUuid"];
  decltype(&hipDeviceSynchronize) synchronize_device = library["hipDeviceSynchronize"];
  decltype(&hipGetStreamDeviceId) stream_device = library["hipGetStreamDeviceId"];
  decltype(&hipStreamIsCapturing) stream_capture_status = library["hipStreamIsCapturing"];
  decltype(&hipStreamCreateWithFlags) create_stream = library["hipStreamCreateWithFlags"];
  decltype(&hipStreamDestroy) destroy_stream = library["hipStreamDestroy"];
  decltype(&hipStreamQuery) query_stream = library["hipStreamQuery"];
  decltype(&hipStreamWriteValue64) write_value = library["hipStreamWriteValue64"];
  decltype(&hipStreamWaitValue64) wait_value = library["hipStreamWaitValue64"];
  decltype(&hipStreamAddCallback) add_callback = library["hipStreamAddCallback"];
  decltype(&hipMemsetD32Async) fill = library["hipMemsetD32Async"];
  decltype(&hipMemcpyAsync) copy = library["hipMemcpyAsync"];
  decltype(&hipHostRegister) register_memory = library["hipHostRegister"];
  decltype(&hipHostUnregister) unregister_memory = library["hipHostUnregister"];
  decltype(&hipStreamSynchronize) synchronize_stream = library["hipStreamSynchronize"];
  decltype(&hipHostGetDevicePointer) device_pointer = library["hipHostGetDevicePointer"];
  decltype(&hipThreadExchangeStreamCaptureMode) exchange_capture_mode =
      library["hipThreadExchangeStreamCaptureMode"];
  // Null before HIP 7.1.
  hipError_t (*stream_id)(hipStream_t, unsigned long long*) = library.optional("hipStreamGetId");

  [[nodiscard]] hipError_t write(hipStream_t stream, Location word, std::uint64_t value) const {
    return write_value(stream, reinterpret_cast<void*>(word.device), value, 0);
  }
  [[nodiscard]] hipError_t wait(hipStream_t stream, Location word, std::uint64_t value) const {
    constexpr std::uint64_t kAllBits = ~std::uint64_t{0};
    return wait_value(stream, reinterpret_cast<void*>(word.device), value, hipStreamWaitValueGte,
                      kAllBits);
  }
};

// Turns hipStreamLegacy, which is 1, into the null stream that it stands for. Older versions of HIP
// would take it for an address.
inline hipStream_t as_hip_stream(void* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer) == 1 ? nullptr
                                                        : static_cast<hipStream_t>(pointer);
}

// Makes a device current for a scope, unless it is already.
class ScopedDevice {
 public:
  ScopedDevice(const HipApi& api, const Device& device) : api_(api), ordinal_(device.ordinal) {
    api.check(api.current_device(&previous_), "hipGetDevice");
    if (previous_ != ordinal_) [[unlikely]] {
      api.check(api.set_device(ordinal_), "hipSetDevice");
    }
  }
  ScopedDevice(const ScopedDevice&) = delete;
  ScopedDevice& operator=(const ScopedDevice&) = delete;
  ~ScopedDevice() {
    if (previous_ != ordinal_) {
      static_cast<void>(api_.set_device(previous_));
    }
  }

 private:
  const HipApi& api_;
  int ordinal_;
  int previous_ = 0;
};

}  // namespace evring::gpu
