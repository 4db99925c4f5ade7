#include "client/gpu/cuda/driver.hpp"

#include <array>
#include <bit>
#include <set>

#include "base/append_list.hpp"
#include "client/gpu/cuda/context.hpp"

namespace evring::client::gpu {
namespace {

using base::Code;

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(Loading loading) : api_(loading) {
    int count = 0;
    CUresult result = loading == Loading::kInitialise ? api_.init(0) : CUDA_SUCCESS;
    if (result != CUDA_SUCCESS || (result = api_.device_count(&count)) != CUDA_SUCCESS) {
      base::fail(Code::kUnsupported, "CUDA is not usable in this process: ", api_.name_of(result));
    }
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      CUdevice device = 0;
      CUuuid uuid{};
      api_.check(api_.device_at(&device, ordinal), "cuDeviceGet");
      api_.check(api_.device_uuid(&uuid, device), "cuDeviceGetUuid");
      devices_.push_back(
          {ordinal, {EVRING_BACKEND_CUDA, std::bit_cast<std::array<std::uint64_t, 2>>(uuid)}});
    }
  }

  [[nodiscard]] const std::vector<Device>& devices() const noexcept override { return devices_; }

  bool is_capturing(void* stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = api_.stream_capture_status(static_cast<CUstream>(stream), &status);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) [[unlikely]] {
      base::fail(Code::kUnsupported,
                 "the default stream cannot be used while a blocking stream is being captured");
    }
    api_.check(result, "cuStreamIsCapturing");
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  Context& context_of(void* stream) override {
    CUcontext handle = nullptr;
    unsigned long long id = 0;
    api_.check(api_.stream_context(static_cast<CUstream>(stream), &handle), "cuStreamGetCtx");
    api_.check(api_.context_id(handle, &id), "cuCtxGetId");
    return context_for(handle, id);
  }

  std::uint64_t id_of(void* pointer) override {
    auto* stream = static_cast<CUstream>(pointer);
    if (stream == nullptr || stream == CU_STREAM_LEGACY) {
      return ~std::uint64_t{0};
    }
    unsigned long long id = 0;
    return stream != CU_STREAM_PER_THREAD && api_.stream_id(stream, &id) == CUDA_SUCCESS ? id : 0;
  }

  // CUDA cannot list a device's contexts. These are the primary one, the caller's, and evring's.
  void synchronize(const Device& device) override {
    std::set<CUcontext> handles;
    contexts_.for_each([&](const CudaContext& context) {
      if (&context.device() == &device && context.exists()) {
        handles.insert(context.handle());
      }
    });
    CUcontext handle = nullptr;
    CUdevice current = -1;
    if (api_.current_context(&handle) == CUDA_SUCCESS &&
        api_.context_device(&current) == CUDA_SUCCESS && current == device.ordinal) {
      handles.insert(handle);
    }
    unsigned flags = 0;
    int is_active = 0;
    api_.check(api_.primary_state(device.ordinal, &flags, &is_active),
               "cuDevicePrimaryCtxGetState");
    if (is_active != 0) {  // Or retaining it would create it.
      api_.check(api_.retain_primary(&handle, device.ordinal), "cuDevicePrimaryCtxRetain");
      api_.release_primary(device.ordinal);
      handles.insert(handle);
    }
    for (CUcontext each : handles) {
      const Current pushed(api_, each);
      api_.check(api_.synchronize_context(), "cuCtxSynchronize");
    }
  }

  void maintain() override {
    contexts_.for_each([](CudaContext& context) {
      try {
        context.maintain();
      } catch (const base::Error&) {
        return;  // A faulted context makes no more stamps.
      }
    });
  }

 private:
  // By id, because a new context can have the address of a destroyed one.
  CudaContext& context_for(CUcontext handle, std::uint64_t id) {
    const auto has_id = [id](const CudaContext& context) { return context.id() == id; };
    if (CudaContext* known = contexts_.find(has_id)) [[likely]] {
      return *known;
    }
    const Current current(api_, handle);
    CUdevice device = 0;
    int supported = 0;
    api_.check(api_.context_device(&device), "cuCtxGetDevice");
    api_.check(api_.device_attribute(&supported, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS,
                                     device),
               "cuDeviceGetAttribute");
    if (supported == 0) {
      base::fail(Code::kUnsupported, "CUDA device ", device,
                 " has no 64-bit stream memory operations");
    }
    const std::scoped_lock lock(mutex_);
    CudaContext* known = contexts_.find(has_id);
    return known != nullptr ? *known : contexts_.emplace(api_, devices_.at(device), handle, id);
  }

  const CudaApi api_;
  std::vector<Device> devices_;
  std::mutex mutex_;
  base::AppendList<CudaContext> contexts_;
};

}  // namespace

std::unique_ptr<Driver> load_cuda_driver(Loading loading) {
  return std::make_unique<CudaDriver>(loading);
}

}  // namespace evring::client::gpu
