#include "gpu/backends/cuda/driver.hpp"

#include <array>
#include <bit>
#include <set>

#include "gpu/backends/cuda/context.hpp"
#include "gpu/capture.hpp"
#include "gpu/context_list.hpp"

namespace evring::gpu {
namespace {

using base::Code;

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(Loading loading) : api_(loading) {
    int count = 0;
    CUresult result = loading == Loading::kInitialise ? api_.init(0) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS) {
      result = api_.device_count(&count);
    }
    if (result != CUDA_SUCCESS) {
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

  bool is_capturing(void* stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = api_.stream_capture_status(static_cast<CUstream>(stream), &status);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) [[unlikely]] {
      fail_default_stream_during_capture();
    }
    api_.check(result, "cuStreamIsCapturing");
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  Context& context_of(void* stream) override {
    return ask_for_context(static_cast<CUstream>(stream));
  }

  // Each call into the driver is a noticeable part of a record, so the usual case makes one.
  // The default streams have ids too: one for each context, or each context and thread.
  StreamInfo inspect(void* pointer) override {
    auto* stream = static_cast<CUstream>(pointer);
    unsigned long long id = 0;
    if (api_.stream_id(stream, &id) != CUDA_SUCCESS || id == 0) [[unlikely]] {
      return {&ask_for_context(stream), 0, ~reinterpret_cast<std::uintptr_t>(stream)};
    }
    CudaContext* context =
        contexts_.find([id](CudaContext& each) { return each.recent_stream(id).load() == id; });
    if (context == nullptr) [[unlikely]] {
      context = &ask_for_context(stream);
      context->recent_stream(id).store(id);
    }
    return {context, id, id};
  }

  // CUDA cannot list a device's contexts. So this covers those that evring has seen, the
  // calling thread's current one, and the primary one.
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
    if (is_active != 0) {  // Retaining an inactive one would create it.
      api_.check(api_.retain_primary(&handle, device.ordinal), "cuDevicePrimaryCtxRetain");
      api_.release_primary(device.ordinal);
      handles.insert(handle);
    }
    for (CUcontext each : handles) {
      const ScopedContext pushed(api_, each);
      api_.check(api_.synchronize_context(), "cuCtxSynchronize");
    }
  }

  const DeviceMemory& memory() override { return memory_; }

 private:
  // Asks the driver. The streams of a green context count as those of its primary context, whose
  // memory and modules they use.
  CudaContext& ask_for_context(CUstream stream) {
    CUcontext handle = nullptr;
    void* green = nullptr;
    unsigned long long id = 0;
    api_.check(api_.stream_contexts != nullptr ? api_.stream_contexts(stream, &handle, &green)
                                               : api_.stream_context(stream, &handle),
               "cuStreamGetCtx");
    api_.check(api_.context_id(handle, &id), "cuCtxGetId");
    // Not by handle, because a new context can have the address of a destroyed one.
    const auto has_id = [id](const CudaContext& context) { return context.id() == id; };
    if (CudaContext* known = contexts_.find(has_id)) {
      return *known;
    }
    const ScopedContext current(api_, handle);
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
    return contexts_.find_or_add(has_id, api_, devices_.at(device), handle, id);
  }

  const CudaApi api_;
  const DeviceMemory memory_{api_.library, "cu", /*imports_by_pointer=*/false};
  ContextList<CudaContext> contexts_;
};

}  // namespace

std::unique_ptr<Driver> load_cuda_driver(Loading loading) {
  return std::make_unique<CudaDriver>(loading);
}

}  // namespace evring::gpu
