#include "gpu/backends/hip/driver.hpp"

#include <pthread.h>

#include <array>
#include <bit>
#include <optional>

#include "gpu/backends/hip/context.hpp"
#include "gpu/capture.hpp"
#include "gpu/context_list.hpp"

namespace evring::gpu {
namespace {

using base::Code;

class HipDriver final : public Driver {
 public:
  explicit HipDriver(Loading loading) : api_(loading) {
    if (loading == Loading::kOnlyIfInUse && !api_.has_started()) {
      base::fail(Code::kUnsupported, "HIP is not in use");
    }
    int count = 0;
    if (const hipError_t result = api_.device_count(&count); result != hipSuccess) {
      base::fail(Code::kUnsupported,
                 "HIP has no usable device in this process: ", api_.error_name(result));
    }
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      hipUUID uuid{};
      api_.check(api_.device_uuid(&uuid, ordinal), "hipDeviceGetUuid");
      devices_.push_back(
          {ordinal, {EVRING_BACKEND_HIP, std::bit_cast<std::array<std::uint64_t, 2>>(uuid)}});
    }
    // HIP 5 has these calls but cannot export. Until 7.1 the import took a pointer to the
    // descriptor.
    if (int version = 0; api_.version(&version) == hipSuccess && version >= 60'000'000) {
      memory_.emplace(api_.library, "hip", version < 70'100'000);
    }
  }

  // Nothing else would notice a capture: before HIP 7.15, a stream's write or wait is not captured
  // or refused, but runs at once.
  bool is_capturing(void* stream) override {
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    const hipError_t result = api_.stream_capture_status(as_hip_stream(stream), &status);
    if (result == hipErrorStreamCaptureImplicit) [[unlikely]] {
      fail_default_stream_during_capture();
    }
    api_.check(result, "hipStreamIsCapturing");
    return status != hipStreamCaptureStatusNone;
  }

  Context& context_of(void* stream) override {
    const Device& device = device_of(as_hip_stream(stream));
    const auto is_on_it = [&](const HipContext& context) { return &context.device() == &device; };
    return contexts_.find_or_add(is_on_it, api_, device);
  }

  StreamInfo inspect(void* pointer) override {
    hipStream_t stream = as_hip_stream(pointer);
    const std::uint64_t id = id_of(stream);
    // A stream with no id is known by its address, and a per-thread stream by its thread's, which
    // no stream can share. The key is the inverted address, so that it cannot equal an id.
    const std::uint64_t address =
        stream == hipStreamPerThread ? pthread_self() : reinterpret_cast<std::uintptr_t>(stream);
    return {&context_of(pointer), id, id != 0 ? id : ~address};
  }

  void synchronize(const Device& device) override {
    const ScopedDevice current(api_, device);
    api_.check(api_.synchronize_device(), "hipDeviceSynchronize");
  }

  const DeviceMemory& memory() override {
    if (!memory_) {
      base::fail(Code::kUnsupported, "sharing a GPU's memory needs HIP 6 or later");
    }
    return *memory_;
  }

 private:
  std::uint64_t id_of(hipStream_t stream) const {
    if (stream == nullptr) {
      return ~std::uint64_t{0};
    }
    unsigned long long id = 0;
    const bool has_id = stream != hipStreamPerThread && api_.stream_id != nullptr &&
                        api_.stream_id(stream, &id) == hipSuccess;
    return has_id ? id : 0;
  }

  const Device& device_of(hipStream_t stream) const {
    int ordinal = -1;
    // HIP 5.2 would take hipStreamPerThread for an address.
    if (stream == nullptr || stream == hipStreamPerThread) {
      api_.check(api_.current_device(&ordinal), "hipGetDevice");
    } else {
      ordinal = api_.stream_device(stream);
    }
    if (ordinal < 0 || ordinal >= std::ssize(devices_)) {
      base::fail(Code::kInvalidArgument, "HIP does not know the stream");
    }
    return devices_[ordinal];
  }

  const HipApi api_;
  std::optional<DeviceMemory> memory_;
  ContextList<HipContext> contexts_;
};

}  // namespace

std::unique_ptr<Driver> load_hip_driver(Loading loading) {
  return std::make_unique<HipDriver>(loading);
}

}  // namespace evring::gpu
