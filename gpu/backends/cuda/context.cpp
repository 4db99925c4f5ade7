#include "gpu/backends/cuda/context.hpp"

#include <boost/container/small_vector.hpp>
#include <thread>

#include "gpu/capture.hpp"

namespace evring::gpu {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxBatch = 255;
constexpr auto kTimeToBecomeIdle = 250ms;
constexpr auto kPollPeriod = 200us;

CUstream as_stream(void* pointer) noexcept { return static_cast<CUstream>(pointer); }

void describe(const Operation& operation, CUstreamBatchMemOpParams& to) noexcept {
  const auto& [kind, word, value] = operation;
  if (kind == Operation::kWrite) {
    to.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64,
                     word.device,
                     {.value64 = value},
                     CU_STREAM_WRITE_VALUE_DEFAULT,
                     0};
  } else {
    to.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_64,
                    word.device,
                    {.value64 = value},
                    CU_STREAM_WAIT_VALUE_GEQ,
                    0};
  }
}

}  // namespace

void CudaContext::enqueue(void* stream, std::span<const Operation> operations) {
  CUresult result = CUDA_ERROR_NOT_SUPPORTED;
  if (operations.size() == 1) {  // Nearly every record.
    result = submit(as_stream(stream), operations);
  } else if (operations.size() == 2) {  // Nearly every wait.
    std::array<CUstreamBatchMemOpParams, 2> batch;
    describe(operations[0], batch[0]);
    describe(operations[1], batch[1]);
    result = api_.batch(as_stream(stream), batch.size(), batch.data(), 0);
  }
  if (result != CUDA_SUCCESS) [[unlikely]] {
    enqueue_in_batches(stream, operations);
  }
}

void CudaContext::enqueue_in_batches(void* stream, std::span<const Operation> operations) {
  while (!operations.empty()) {
    const auto some = operations.first(std::min(kMaxBatch, operations.size()));
    // The context is nearly always current, so that is looked into only if the driver objects.
    if (submit(as_stream(stream), some) != CUDA_SUCCESS) [[unlikely]] {
      const ScopedContext current(api_, handle_, stream);
      api_.check(submit(as_stream(stream), some), "a stream memory operation");
    }
    operations = operations.subspan(some.size());
  }
}

CUresult CudaContext::submit(CUstream stream, std::span<const Operation> operations) const {
  if (operations.size() > 1) {
    return submit_batch(stream, operations);
  }
  const auto& [kind, word, value] = operations.front();
  return kind == Operation::kWrite
             ? api_.write_value(stream, word.device, value, CU_STREAM_WRITE_VALUE_DEFAULT)
             : api_.wait_value(stream, word.device, value, CU_STREAM_WAIT_VALUE_GEQ);
}

CUresult CudaContext::submit_batch(CUstream stream, std::span<const Operation> operations) const {
  boost::container::small_vector<CUstreamBatchMemOpParams, 16> batch(
      operations.size(), boost::container::default_init);
  for (std::size_t i = 0; i < operations.size(); ++i) {
    describe(operations[i], batch[i]);
  }
  return api_.batch(stream, static_cast<unsigned>(batch.size()), batch.data(), 0);
}

void CudaContext::enqueue_stamp(void* stream, Location stamp, std::uint64_t position) {
  CudaKernels& loaded = kernels();
  if (loaded.is_calibration_due()) [[unlikely]] {
    const ScopedContext current(api_, handle_);
    loaded.recalibrate();
  }
  const ScopedContext current(api_, handle_, stream);
  loaded.stamp(as_stream(stream), stamp, position);
}

void CudaContext::enqueue_verdict(void* stream, Verdict verdict, std::uint32_t* device_word) {
  const ScopedContext current(api_, handle_, stream);
  kernels().copy_verdict(as_stream(stream), verdict, device_word);
}

// Not a stream memory operation, which refuses managed memory and that of cudaMallocAsync.
void CudaContext::enqueue_store(void* stream, std::uint32_t* device_word, std::uint32_t value) {
  const ScopedContext current(api_, handle_, stream);
  api_.check(api_.fill(reinterpret_cast<CUdeviceptr>(device_word), value, 1, as_stream(stream)),
             "cuMemsetD32Async, for the status word,");
}

// Loading the kernels blocks this thread, and every other thread's launches, until the context is
// idle. The context's work could be waiting for what the caller does next, which would deadlock. So
// the kernels are loaded only if that work is first seen to finish.
void CudaContext::prepare_if_idle() {
  if (has_kernels_.load() || api_.record_context == nullptr) {
    return;
  }
  const ScopedContext current(api_, handle_);
  const RelaxedCapture relaxed(api_);
  CUevent all_work = nullptr;
  api_.check(api_.create_event(&all_work, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
  CUresult state = api_.record_context(handle_, all_work);
  if (state == CUDA_SUCCESS) {
    const base::Deadline deadline = base::Deadline::after(kTimeToBecomeIdle);
    while ((state = api_.query_event(all_work)) == CUDA_ERROR_NOT_READY && !deadline.passed()) {
      std::this_thread::sleep_for(kPollPeriod);
    }
  }
  api_.destroy_event(all_work);
  try {
    if (state == CUDA_SUCCESS) {
      kernels();
    }
  } catch (const base::Error&) {
    return;  // The driver may be unable to compile PTX. Waits work without the kernels.
  }
}

bool CudaContext::fail() noexcept try {
  if (!has_kernels_.load() || !exists()) {
    return false;
  }
  const ScopedContext current(api_, handle_);
  const RelaxedCapture relaxed(api_);
  // A stream that shares its hardware queue with a waiting one never runs, so several are tried.
  for (CUstream stream = nullptr; !find_fault(); std::this_thread::sleep_for(20ms)) {
    if (api_.create_stream(&stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS) {
      kernels().fail_assertion(stream);
    }
  }
  return true;
} catch (const std::exception&) {
  return find_fault().has_value();
}

CudaKernels& CudaContext::kernels() {
  if (!has_kernels_.load()) [[unlikely]] {
    const std::scoped_lock lock(kernels_mutex_);
    if (!kernels_) {
      const ScopedContext current(api_, handle_);
      const RelaxedCapture relaxed(api_);
      kernels_.emplace(api_, device(), take_cell());
    }
    has_kernels_.store(true);
  }
  return *kernels_;
}

void CudaContext::pin(void* memory, std::size_t size) {
  const ScopedContext current(api_, handle_);
  const RelaxedCapture relaxed(api_);
  api_.check(api_.register_memory(memory, size, CU_MEMHOSTREGISTER_PORTABLE), "cuMemHostRegister");
}

void CudaContext::unpin(void* memory) noexcept try {
  // The registration has ended with the context if that is gone, and its handle then dangles.
  CUcontext owner = nullptr;
  if (api_.pointer_attribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT,
                             reinterpret_cast<CUdeviceptr>(memory)) == CUDA_SUCCESS) {
    const ScopedContext current(api_, handle_);
    const RelaxedCapture relaxed(api_);
    api_.unregister_memory(memory);
  }
} catch (const std::exception&) {
  return;  // The driver has shut down.
}

void CudaContext::copy(void* stream, void* to, const void* from, std::size_t size, bool blocks) {
  const ScopedContext current(api_, handle_, stream);
  api_.check(api_.copy(reinterpret_cast<CUdeviceptr>(to), reinterpret_cast<CUdeviceptr>(from), size,
                       as_stream(stream)),
             "cuMemcpyAsync");
  if (blocks) {
    api_.check(api_.synchronize_stream(as_stream(stream)), "cuStreamSynchronize");
  }
}

std::uint64_t CudaContext::register_memory(void* memory, std::size_t size) {
  const ScopedContext current(api_, handle_);
  const RelaxedCapture relaxed(api_);
  const CUresult result = api_.register_memory(memory, size, CU_MEMHOSTREGISTER_DEVICEMAP);
  if (result == CUDA_ERROR_NOT_SUPPORTED) {
    base::fail(base::Code::kUnsupported,
               "this GPU cannot map host memory, as under confidential computing, so its streams "
               "cannot record or wait for events; synchronize the stream and use the host");
  }
  api_.check(result, "cuMemHostRegister");
  CUdeviceptr address = 0;
  api_.check(api_.device_pointer(&address, memory, 0), "cuMemHostGetDevicePointer");
  registered_address_.store(reinterpret_cast<std::uintptr_t>(memory));
  return address;
}

// Finds out whether the context still exists without using its handle, which may dangle. Memory
// that was registered with it stops being so when it is destroyed, and any address is safe to ask
// about.
CUresult CudaContext::check_registration() const noexcept {
  CUcontext owner = nullptr;
  const CUresult result =
      api_.pointer_attribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, registered_address_.load());
  const bool gone =
      result == CUDA_ERROR_INVALID_VALUE || (result == CUDA_SUCCESS && owner != handle_);
  return gone ? CUDA_ERROR_CONTEXT_IS_DESTROYED : result;
}

bool CudaContext::exists() const noexcept { return check_registration() == CUDA_SUCCESS; }

std::optional<std::string> CudaContext::find_fault() {
  const std::scoped_lock lock(fault_mutex_);
  const RelaxedCapture relaxed(api_);
  CUresult result = check_registration();
  if (result == CUDA_SUCCESS) {
    result = api_.push_context(handle_);
  }
  // A fault is sticky: any stream of the context reports it, even an idle one.
  if (result == CUDA_SUCCESS) {
    result = idle_stream_ != nullptr ? api_.query_stream(idle_stream_)
                                     : api_.create_stream(&idle_stream_, CU_STREAM_NON_BLOCKING);
    CUcontext popped = nullptr;
    api_.pop_context(&popped);
  }
  switch (result) {
    case CUDA_SUCCESS:
    case CUDA_ERROR_NOT_READY:
    case CUDA_ERROR_OUT_OF_MEMORY:
    case CUDA_ERROR_DEINITIALIZED:
      return std::nullopt;
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
      return "the recorder's CUDA context was destroyed";
    default:
      return "the recorder's CUDA context failed with " + api_.name_of(result);
  }
}

std::uint64_t CudaContext::capture_id(void* stream) {
  CUstreamCaptureStatus status{};
  cuuint64_t id = 0;
  api_.check(api_.capture_info(as_stream(stream), &status, &id, nullptr, nullptr, nullptr),
             "cuStreamGetCaptureInfo");
  return id;
}

void CudaContext::capture_call(void* stream, std::shared_ptr<Replayed> call) {
  using Owner = std::shared_ptr<Replayed>;
  const ScopedContext current(api_, handle_, stream);
  CUstreamCaptureStatus status{};
  CUgraph graph = nullptr;
  api_.check(api_.capture_info(as_stream(stream), &status, nullptr, &graph, nullptr, nullptr),
             "cuStreamGetCaptureInfo");

  auto owner = std::make_unique<Owner>(call);
  CUuserObject object = nullptr;
  api_.check(api_.create_user_object(
                 &object, owner.get(), [](void* owned) { delete static_cast<Owner*>(owned); }, 1,
                 CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
             "cuUserObjectCreate");
  static_cast<void>(owner.release());
  if (const CUresult result = api_.give_to_graph(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
      result != CUDA_SUCCESS) {
    api_.release_user_object(object, 1);
    api_.fail(result, "cuGraphRetainUserObject");
  }
  api_.check(
      api_.launch_host_function(
          as_stream(stream), [](void* each) { static_cast<Replayed*>(each)->run(); }, call.get()),
      "cuLaunchHostFunc");
}

void CudaContext::capture_copy(void* stream, Location from, std::uint32_t* device_word) {
  const ScopedContext current(api_, handle_, stream);
  api_.check(api_.copy(reinterpret_cast<CUdeviceptr>(device_word), from.device, sizeof *device_word,
                       as_stream(stream)),
             "cuMemcpyAsync, for the status word,");
}

}  // namespace evring::gpu
