#include "client/gpu/cuda_driver.hpp"

#include <array>
#include <atomic>
#include <bit>

#include "base/append_list.hpp"
#include "client/gpu/cuda_api.hpp"

namespace evring::client::gpu {
namespace {

using base::Code;

// Makes a context current for a scope, unless it is already.
class Current {
 public:
  Current(const CudaApi& api, CUcontext context) : api_(api) {
    CUcontext current = nullptr;
    api.check(api.current_context(&current), "cuCtxGetCurrent");
    if (current != context) [[unlikely]] {
      api.check(api.push_context(context), "cuCtxPushCurrent");
      pushed_ = true;
    }
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    if (CUcontext popped = nullptr; pushed_) {
      api_.pop_context(&popped);
    }
  }

 private:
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

class CudaContext final : public Context {
 public:
  CudaContext(const CudaApi& api, const Device& device, CUcontext handle, std::uint64_t id) noexcept
      : Context(device), api_(api), handle_(handle), id_(id) {}

  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }

  void enqueue_wait(void* stream, DeviceAddress word, std::uint64_t value) override {
    const Current current(api_, handle_);
    api_.check(
        api_.wait_value(static_cast<CUstream>(stream), word, value, CU_STREAM_WAIT_VALUE_GEQ),
        "cuStreamWaitValue64");
  }

  void enqueue_write(void* stream, DeviceAddress word, std::uint64_t value,
                     std::uint64_t after) override {
    const Current current(api_, handle_);
    if (after == 0) [[likely]] {
      api_.check(api_.write_value(static_cast<CUstream>(stream), word, value,
                                  CU_STREAM_WRITE_VALUE_DEFAULT),
                 "cuStreamWriteValue64");
      return;
    }
    std::array<CUstreamBatchMemOpParams, 2> both{};
    both[0].waitValue.operation = CU_STREAM_MEM_OP_WAIT_VALUE_64;
    both[0].waitValue.address = word;
    both[0].waitValue.value64 = after;
    both[0].waitValue.flags = CU_STREAM_WAIT_VALUE_GEQ;
    both[1].writeValue.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
    both[1].writeValue.address = word;
    both[1].writeValue.value64 = value;
    api_.check(api_.batch(static_cast<CUstream>(stream), both.size(), both.data(), 0),
               "cuStreamBatchMemOp");
  }

  std::optional<std::string> find_fault() override {
    const RelaxedCapture relaxed(api_);
    // A destroyed context's handle dangles, so the driver is first asked about an address.
    CUcontext owner = nullptr;
    CUresult result =
        api_.pointer_attribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, registered_.load());
    if (result == CUDA_ERROR_INVALID_VALUE || (result == CUDA_SUCCESS && owner != handle_)) {
      return "the recorder's CUDA context was destroyed";
    }
    // A fault is sticky: any stream of the context reports it, even an idle one.
    if (result == CUDA_SUCCESS && (result = api_.push_context(handle_)) == CUDA_SUCCESS) {
      result = probe_ != nullptr ? api_.query_stream(probe_)
                                 : api_.create_stream(&probe_, CU_STREAM_NON_BLOCKING);
      api_.pop_context(&owner);
    }
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY ||
        result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_DEINITIALIZED) {
      return std::nullopt;
    }
    return "the recorder's CUDA context failed with " + api_.name_of(result);
  }

 private:
  DeviceAddress register_memory(void* memory, std::size_t size) override {
    const Current current(api_, handle_);
    const RelaxedCapture relaxed(api_);
    api_.check(api_.register_memory(memory, size, CU_MEMHOSTREGISTER_DEVICEMAP),
               "cuMemHostRegister");
    CUdeviceptr address = 0;
    api_.check(api_.device_pointer(&address, memory, 0), "cuMemHostGetDevicePointer");
    registered_.store(reinterpret_cast<std::uintptr_t>(memory));
    return address;
  }

  const CudaApi& api_;
  CUcontext handle_;
  std::uint64_t id_;
  std::atomic<CUdeviceptr> registered_ = 0;
  CUstream probe_ = nullptr;
};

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

  void refuse_capture(void* stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = api_.stream_capture_status(static_cast<CUstream>(stream), &status);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        [[unlikely]] {
      base::fail(Code::kUnsupported,
                 "the stream is being captured into a graph; record and wait "
                 "outside the capture");
    }
    api_.check(result, "cuStreamIsCapturing");
  }

  StreamInfo inspect(void* pointer) override {
    auto* stream = static_cast<CUstream>(pointer);
    CUcontext handle = nullptr;
    unsigned long long context_id = 0;
    api_.check(api_.stream_context(stream, &handle), "cuStreamGetCtx");
    api_.check(api_.context_id(handle, &context_id), "cuCtxGetId");
    return {&context_for(handle, context_id), id_of(stream)};
  }

 private:
  std::uint64_t id_of(CUstream stream) const {
    if (stream == nullptr || stream == CU_STREAM_LEGACY) {
      return ~std::uint64_t{0};
    }
    unsigned long long id = 0;
    return stream != CU_STREAM_PER_THREAD && api_.stream_id(stream, &id) == CUDA_SUCCESS ? id : 0;
  }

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
