#include "gpu/backends/hip/context.hpp"

#include <algorithm>
#include <thread>

#include "base/clock.hpp"
#include "gpu/capture.hpp"
#include "shm/stamp.hpp"

namespace evring::gpu {
namespace {

using namespace std::chrono_literals;

// How late a callback is taken to start, at most. Nothing in HIP bounds it.
constexpr base::Nanos kCallbackDelay = 1ms;

// The stream stands still until `work` returns. ROCm runs it, and reports success, even if earlier
// work has failed.
template <class Work>
void enqueue_call(const HipApi& api, hipStream_t stream, Work work) {
  const auto run = [](hipStream_t, hipError_t /*status*/, void* owned) {
    const std::unique_ptr<Work> call(static_cast<Work*>(owned));
    (*call)();
  };
  auto call = std::make_unique<Work>(std::move(work));
  api.check(api.add_callback(stream, run, call.get(), 0), "hipStreamAddCallback");
  static_cast<void>(call.release());
}

// Does an operation on the host, in a stream's callback. A wait polls, because a GPU's write wakes
// no futex. It needs no timeout, because breaking the event raises the word. Meanwhile it holds up
// the process's other callbacks, which ROCm runs on one thread.
void perform(const Operation& operation) noexcept {
  auto& word = operation.word.as<shm::Word64>();
  if (operation.kind == Operation::kWrite) {
    word.store(operation.value);
    return;
  }
  for (const base::Instant start = base::Clock::now(); word.load() < operation.value;) {
    std::this_thread::sleep_for(
        std::clamp<base::Nanos>((base::Clock::now() - start) / 20, 10us, 2ms));
  }
}

}  // namespace

HipContext::HipContext(const HipApi& api, const Device& device)
    : Context(device),
      api_(api),
      cell_(take_cell()),
      native_(find_native_operations(api, device, cell_)) {}

void HipContext::enqueue(void* pointer, std::span<const Operation> operations) {
  const ScopedDevice current(api_, device());
  hipStream_t stream = as_hip_stream(pointer);
  const auto is_native = [this](const Operation& operation) {
    return operation.kind == Operation::kWrite ? native_.writes : native_.waits;
  };
  for (auto next = operations.begin(); next != operations.end();) {
    if (const auto end = std::find_if(next, operations.end(), is_native); end != next) {
      enqueue_by_callback(stream, {next, end});
      next = end;
    } else if (const auto& [kind, word, value] = *next++; kind == Operation::kWrite) {
      api_.check(api_.write(stream, word, value), "hipStreamWriteValue64");
    } else {
      api_.check(api_.wait(stream, word, value), "hipStreamWaitValue64");
    }
  }
}

// ROCm runs a callback even if earlier work has faulted, and a record must not complete then. So
// the device first sets a word, `proof`, which it does only if that work has succeeded.
void HipContext::enqueue_by_callback(hipStream_t stream, std::span<const Operation> operations) {
  std::shared_ptr<const Location> proof;
  if (std::ranges::find(operations, Operation::kWrite, &Operation::kind) != operations.end()) {
    proof = share_cell();
    api_.check(api_.fill(reinterpret_cast<void*>(proof->device), 1, 1, stream),
               "hipMemsetD32Async");
  }
  enqueue_call(api_, stream, [proof, run = std::vector(operations.begin(), operations.end())] {
    if (!proof || proof->as<shm::Word32>().load() == 1) {
      std::ranges::for_each(run, perform);
    }
  });
}

std::shared_ptr<const Location> HipContext::share_cell() {
  return {new Location(take_cell()), [this](const Location* cell) {
            return_cell(*cell);
            delete cell;
          }};
}

// The callback takes the host's time. However late it runs, the stream's earlier work has ended by
// then and its later work has not begun.
void HipContext::enqueue_stamp(void* stream, Location stamp, std::uint64_t position) {
  const ScopedDevice current(api_, device());
  enqueue_call(api_, as_hip_stream(stream), [stamp, position] {
    shm::stamp_now(stamp.as<shm::Stamp>(), position, kCallbackDelay.count());
  });
}

void HipContext::enqueue_verdict(void* pointer, Verdict verdict, std::uint32_t* device_word) {
  const ScopedDevice current(api_, device());
  hipStream_t stream = as_hip_stream(pointer);
  const auto cell = share_cell();
  enqueue_call(api_, stream,
               [cell, verdict] { cell->as<shm::Word32>().store(verdict.is_failure() ? 1 : 0); });
  api_.check(api_.copy(device_word, cell->host, sizeof *device_word, hipMemcpyDefault, stream),
             "hipMemcpyAsync, for the status word,");
  enqueue_call(api_, stream, [cell] {});  // Keeps the cell until it has been copied.
}

void HipContext::enqueue_store(void* stream, std::uint32_t* device_word, std::uint32_t value) {
  const ScopedDevice current(api_, device());
  api_.check(api_.fill(device_word, static_cast<int>(value), 1, as_hip_stream(stream)),
             "hipMemsetD32Async, for the status word,");
}

void HipContext::pin(void* memory, std::size_t size) { register_memory(memory, size); }

void HipContext::unpin(void* memory) noexcept {
  const RelaxedCapture relaxed(api_);
  static_cast<void>(api_.unregister_memory(memory));
}

void HipContext::copy(void* stream, void* to, const void* from, std::size_t size, bool blocks) {
  api_.check(api_.copy(to, from, size, hipMemcpyDefault, as_hip_stream(stream)), "hipMemcpyAsync");
  if (blocks) {
    api_.check(api_.synchronize_stream(as_hip_stream(stream)), "hipStreamSynchronize");
  }
}

std::uint64_t HipContext::register_memory(void* memory, std::size_t size) {
  const ScopedDevice current(api_, device());
  const RelaxedCapture relaxed(api_);
  // The default is fine-grained. A running wait would not see stores to coarse-grained memory.
  api_.check(api_.register_memory(memory, size, hipHostRegisterDefault), "hipHostRegister");
  void* address = nullptr;
  api_.check(api_.device_pointer(&address, memory, 0), "hipHostGetDevicePointer");
  return reinterpret_cast<std::uintptr_t>(address);
}

// A runtime that survives a fault returns it from every call. This call names no stream, which
// hipDeviceReset could have left dangling.
std::optional<std::string> HipContext::find_fault() {
  const RelaxedCapture relaxed(api_);
  void* address = nullptr;
  hipError_t result = api_.set_device(device().ordinal);
  if (result == hipSuccess) {
    result = api_.device_pointer(&address, cell_.host, 0);
  }
  switch (result) {
    case hipSuccess:
    case hipErrorOutOfMemory:
    case hipErrorDeinitialized:
      return std::nullopt;
    case hipErrorInvalidValue:
      return "the recorder's HIP device was reset";
    default:
      return base::concat("the recorder's HIP device failed with ", api_.error_name(result));
  }
}

}  // namespace evring::gpu
