#include "gpu/hip/driver.hpp"

#include <pthread.h>

#include <array>
#include <bit>

#include "base/append_list.hpp"
#include "gpu/hip/context.hpp"

namespace evring::gpu {
namespace {

using base::Code;

class HipDriver final : public Driver {
 public:
  explicit HipDriver(Loading loading) : api_(loading) {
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
  }

  [[nodiscard]] const std::vector<Device>& devices() const noexcept override { return devices_; }

  // The only guard there is: before HIP 7.15 a stream value ignores a capture, and runs at once.
  bool is_capturing(void* stream) override {
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    const hipError_t result = api_.stream_capture_status(as_hip_stream(stream), &status);
    if (result == hipErrorStreamCaptureImplicit) [[unlikely]] {
      base::fail(Code::kUnsupported,
                 "the default stream cannot be used while a blocking stream is being captured");
    }
    api_.check(result, "hipStreamIsCapturing");
    return status != hipStreamCaptureStatusNone;
  }

  Context& context_of(void* stream) override {
    const Device& device = device_of(as_hip_stream(stream));
    const auto is_on_it = [&](const HipContext& context) { return &context.device() == &device; };
    if (HipContext* known = contexts_.find(is_on_it)) [[likely]] {
      return *known;
    }
    const std::scoped_lock lock(mutex_);
    HipContext* known = contexts_.find(is_on_it);
    return known != nullptr ? *known : contexts_.emplace(api_, device);
  }

  StreamInfo inspect(void* pointer) override {
    hipStream_t stream = as_hip_stream(pointer);
    const std::uint64_t id = id_of(stream);
    // Inverted, these cannot be taken for an id, or for each other: threads are addresses too.
    const std::uint64_t address =
        stream == hipStreamPerThread ? pthread_self() : reinterpret_cast<std::uintptr_t>(stream);
    return {&context_of(pointer), id, id != 0 ? id : ~address};
  }

  void synchronize(const Device& device) override {
    const CurrentDevice current(api_, device);
    api_.check(api_.synchronize_device(), "hipDeviceSynchronize");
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
    if (stream == nullptr || stream == hipStreamPerThread) {  // 5.2 would dereference the second.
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
  std::vector<Device> devices_;
  std::mutex mutex_;
  base::AppendList<HipContext> contexts_;
};

}  // namespace

std::unique_ptr<Driver> load_hip_driver(Loading loading) {
  return std::make_unique<HipDriver>(loading);
}

}  // namespace evring::gpu
