#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>

#include "gpu/driver.hpp"

namespace evring::gpu {

// The part of libamdhip64 that the back end uses. It is the same from HIP 5.2 to 7.
struct HipApi {
  explicit HipApi(Loading loading);

  // Throws kInvalidArgument where the caller's stream is at fault, and kDeviceError otherwise.
  void check(hipError_t result, const char* call) const {
    if (result != hipSuccess) [[unlikely]] {
      fail(result, call);
    }
  }
  [[noreturn]] void fail(hipError_t result, const char* call) const;

  decltype(&hipGetErrorName) error_name;
  decltype(&hipPeekAtLastError) peek_last_error;
  decltype(&hipGetLastError) take_last_error;
  decltype(&hipGetDeviceCount) device_count;
  decltype(&hipDeviceGetUuid) device_uuid;
  decltype(&hipGetDevice) current_device;
  decltype(&hipSetDevice) set_device;
  decltype(&hipDeviceSynchronize) synchronize_device;
  decltype(&hipGetStreamDeviceId) stream_device;
  decltype(&hipStreamIsCapturing) stream_capture_status;
  decltype(&hipStreamCreateWithFlags) create_stream;
  decltype(&hipStreamDestroy) destroy_stream;
  decltype(&hipStreamQuery) query_stream;
  decltype(&hipStreamWriteValue64) write_value;
  decltype(&hipStreamWaitValue64) wait_value;
  decltype(&hipStreamAddCallback) add_callback;
  decltype(&hipMemsetD32Async) fill;
  decltype(&hipMemcpyAsync) copy;
  decltype(&hipHostRegister) register_memory;
  decltype(&hipHostGetDevicePointer) device_pointer;
  decltype(&hipThreadExchangeStreamCaptureMode) exchange_capture_mode;
  hipError_t (*stream_id)(hipStream_t, unsigned long long*);  // Null before HIP 7.1.

  [[nodiscard]] hipError_t write(hipStream_t stream, Location word, std::uint64_t value) const {
    return write_value(stream, reinterpret_cast<void*>(word.device), value, 0);
  }
  [[nodiscard]] hipError_t wait(hipStream_t stream, Location word, std::uint64_t value) const {
    constexpr std::uint64_t kAllBits = ~std::uint64_t{0};
    return wait_value(stream, reinterpret_cast<void*>(word.device), value, hipStreamWaitValueGte,
                      kAllBits);
  }
};

// hipStreamLegacy, which older versions take for an address, is another name for the null stream.
inline hipStream_t as_hip_stream(void* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer) == 1 ? nullptr
                                                        : static_cast<hipStream_t>(pointer);
}

// Makes a device current for a scope, unless it is already.
class CurrentDevice {
 public:
  CurrentDevice(const HipApi& api, const Device& device) : api_(api), ordinal_(device.ordinal) {
    api.check(api.current_device(&previous_), "hipGetDevice");
    if (previous_ != ordinal_) [[unlikely]] {
      api.check(api.set_device(ordinal_), "hipSetDevice");
    }
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (previous_ != ordinal_) {
      static_cast<void>(api_.set_device(previous_));
    }
  }

 private:
  const HipApi& api_;
  int ordinal_;
  int previous_ = 0;
};

// Lets this thread make calls that would otherwise spoil a capture on some other stream.
class RelaxedHipCapture {
 public:
  explicit RelaxedHipCapture(const HipApi& api) : api_(api) { exchange(); }
  RelaxedHipCapture(const RelaxedHipCapture&) = delete;
  RelaxedHipCapture& operator=(const RelaxedHipCapture&) = delete;
  ~RelaxedHipCapture() { exchange(); }

 private:
  void exchange() noexcept { static_cast<void>(api_.exchange_capture_mode(&mode_)); }

  const HipApi& api_;
  hipStreamCaptureMode mode_ = hipStreamCaptureModeRelaxed;
};

}  // namespace evring::gpu
