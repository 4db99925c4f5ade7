// A simulated libamdhip64.so.5. It differs from the simulated CUDA driver as HIP does from CUDA:
//   - Any call starts the runtime. There are no contexts, and a registration serves every device.
//   - A wait applies a mask and compares unsigned. GPU_STREAMOPS_CP_WAIT=1 refuses it.
//   - Stream values and callbacks ignore a capture. Destroying a stream waits for its work.
//   - A failure stays in the thread's last error, and a fault is returned by every call.
//   - There is no hipLaunchHostFunc, hipStreamGetDevice, hipStreamGetId or batch.
// Unlike ROCm it gives each stream's callbacks a thread of their own.
//
// $EVRING_SIM_HIP_FLAW adds one defect for the back end's probe to meet; see has_flaw()'s callers.
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "tests/support/sim/machine.hpp"
#include "tests/support/sim/refusal.hpp"

namespace evring::sim {
namespace {

struct ErrorCode {
  Refusal refusal;
  hipError_t result;
  const char* name;
};

#define EVRING_ERROR_CODE(refusal, result) \
  ErrorCode { Refusal::refusal, result, #result }
constexpr std::array kErrorCodes{
    EVRING_ERROR_CODE(kNotInitialized, hipErrorNotInitialized),
    EVRING_ERROR_CODE(kNoDevice, hipErrorNoDevice),
    EVRING_ERROR_CODE(kInvalidDevice, hipErrorInvalidDevice),
    EVRING_ERROR_CODE(kInvalidValue, hipErrorInvalidValue),
    EVRING_ERROR_CODE(kInvalidHandle, hipErrorContextIsDestroyed),
    EVRING_ERROR_CODE(kFaulted, hipErrorLaunchFailure),
    EVRING_ERROR_CODE(kNotReady, hipErrorNotReady),
    EVRING_ERROR_CODE(kNotSupported, hipErrorNotSupported),
    EVRING_ERROR_CODE(kCaptureUnsupported, hipErrorStreamCaptureUnsupported),
    EVRING_ERROR_CODE(kCaptureInvalidated, hipErrorStreamCaptureInvalidated),
};
#undef EVRING_ERROR_CODE

using Word = std::atomic<std::uint64_t>;
using Word32 = std::atomic<std::uint32_t>;

std::atomic<bool> started{false};
std::array<std::atomic<Handle>, 2> device_contexts;
std::atomic<std::uint64_t> stream_writes{0};
std::atomic<int> callbacks_added{0};
thread_local int current_device = 0;
thread_local hipError_t last_error = hipSuccess;
thread_local hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;

bool is_set(const char* variable, std::string_view value) {
  const char* found = std::getenv(variable);
  return found != nullptr && found == value;
}

bool has_flaw(std::string_view flaw) { return is_set("EVRING_SIM_HIP_FLAW", flaw); }

void start() {
  Machine::initialize(std::getenv("HIP_VISIBLE_DEVICES"));
  static std::once_flag once;
  std::call_once(once, [] {
    for (int ordinal = 0; ordinal < Machine::get().device_count(); ++ordinal) {
      device_contexts.at(ordinal) = Machine::get().create_context(ordinal);
    }
    started = true;
  });
}

std::shared_ptr<Context> device() {
  return Machine::get().context(device_contexts.at(current_device));
}

template <class Body>
hipError_t entry(Body body) {
  try {
    start();
    device()->require_healthy();
    body(Machine::get());
    return hipSuccess;
  } catch (const Refusal& refusal) {
    const auto* found = std::ranges::find(kErrorCodes, refusal, &ErrorCode::refusal);
    return last_error = found != kErrorCodes.end() ? found->result : hipErrorUnknown;
  }
}

void forbid_captures() {
  if (capture_mode != hipStreamCaptureModeRelaxed) {
    Machine::get().forbid_captures();
  }
}

StreamRef find_stream(hipStream_t stream) {
  if (stream == hipStreamPerThread) {
    return {device(), device()->this_threads_stream()};
  }
  if (stream == nullptr || has_flaw("one_hardware_queue")) {
    return {device(), device()->default_stream()};
  }
  return Machine::get().stream(reinterpret_cast<Handle>(stream));
}

void submit_ignoring_capture(const StreamRef& stream, Queue::Operation operation) {
  stream->queue().push([&context = *stream.context, run = std::move(operation)] {
    return context.stopped() || run();
  });
}

template <class T>
T& at(const void* device_pointer) {
  return Machine::get().memory().at<T>(*device(), reinterpret_cast<DeviceAddress>(device_pointer));
}

// By its host or its device address.
Word32& either_word(const void* pointer) {
  const Memory& memory = Machine::get().memory();
  try {
    return memory.at<Word32>(*device(), memory.device_address(*device(), pointer));
  } catch (const Refusal&) {
    return at<Word32>(pointer);
  }
}

Queue::Operation wait_for(const Word& word, std::uint64_t value, std::uint64_t mask) {
  if (has_flaw("caches_waits")) {  // Only a write by the device refreshes its copy of the word.
    return [&word, value, copy = word.load(), writes = stream_writes.load()]() mutable {
      if (const std::uint64_t now = stream_writes; std::exchange(writes, now) != now) {
        copy = word;
      }
      return copy >= value;
    };
  }
  return [&word, value, mask] { return (word.load(std::memory_order_acquire) & mask) >= value; };
}

}  // namespace
}  // namespace evring::sim

using namespace evring::sim;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] void evring_sim_fault_device() { device()->fault(); }

[[gnu::visibility("default")]] int evring_sim_callbacks_added() { return callbacks_added; }

// The real one is in a library that libamdhip64 links.
[[gnu::visibility("default")]] int hsa_system_get_info(int, void*) {
  constexpr int kNotInitialized = 0x100B;
  return started ? 0 : kNotInitialized;
}

const char* hipGetErrorName(hipError_t result) {
  const auto* found = std::ranges::find(kErrorCodes, result, &ErrorCode::result);
  return found != kErrorCodes.end() ? found->name : "hipErrorUnknown";
}

hipError_t hipPeekAtLastError() { return last_error; }
hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

hipError_t hipGetDeviceCount(int* count) {
  return entry([&](Machine& machine) { *count = machine.device_count(); });
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t ordinal) {
  return entry([&](Machine& machine) { std::ranges::copy(machine.uuid(ordinal), uuid->bytes); });
}

hipError_t hipDeviceGetName(char* name, int size, hipDevice_t ordinal) {
  return entry([&](Machine& machine) {
    machine.require_device(ordinal);
    name[std::string_view("simulated").copy(name, size - 1)] = '\0';
  });
}

hipError_t hipRuntimeGetVersion(int* version) {
  *version = HIP_VERSION;
  return hipSuccess;
}

hipError_t hipGetDevice(int* ordinal) {
  return entry([&](Machine&) { *ordinal = current_device; });
}

hipError_t hipSetDevice(int ordinal) {
  return entry([&](Machine& machine) {
    machine.require_device(ordinal);
    current_device = ordinal;
  });
}

hipError_t hipDeviceSynchronize() {
  return entry([&](Machine&) {
    forbid_captures();
    device()->drain();
  });
}

hipError_t hipDeviceReset() {
  return entry([&](Machine& machine) {
    machine.destroy_context(
        device_contexts.at(current_device).exchange(machine.create_context(current_device)));
  });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return entry([&](Machine&) { std::swap(*mode, capture_mode); });
}

// Coarse-grained memory, flag 8, is refused here. ROCm accepts it, and waits on it hang.
hipError_t hipHostRegister(void* host, size_t size, unsigned int flags) {
  return entry([&](Machine& machine) {
    forbid_captures();
    require((flags & ~(hipHostRegisterPortable | hipHostRegisterMapped)) == 0,
            Refusal::kInvalidValue);
    machine.memory().add(*device(), host, size, true);
  });
}

hipError_t hipHostUnregister(void* host) {
  return entry([&](Machine& machine) { machine.memory().remove(host); });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return entry([&](Machine&) { find_stream(stream)->queue().drain(); });
}

// Never zeroed, and never freed.
hipError_t hipMalloc(void** address, size_t size) {
  return entry([&](Machine& machine) {
    void* memory = std::memset(::operator new(size), 0xAA, size);
    machine.memory().add(*device(), memory, size, false);
    *address = reinterpret_cast<void*>(machine.memory().device_address(*device(), memory));
  });
}

hipError_t hipHostGetDevicePointer(void** address, void* host, unsigned int) {
  return entry([&](Machine& machine) {
    *address = reinterpret_cast<void*>(machine.memory().device_address(*device(), host));
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned int) {
  return entry([&](Machine& machine) {
    *stream = reinterpret_cast<hipStream_t>(machine.create_stream(device()));
  });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return entry([&](Machine& machine) {
    find_stream(stream)->queue().drain();
    machine.destroy_stream(reinterpret_cast<Handle>(stream));
  });
}

int hipGetStreamDeviceId(hipStream_t stream) {
  if (stream == hipStreamPerThread) {
    std::abort();  // 5.2 dereferences it.
  }
  int ordinal = -1;
  static_cast<void>(entry([&](Machine&) { ordinal = find_stream(stream).context->ordinal(); }));
  return ordinal;
}

hipError_t hipStreamQuery(hipStream_t stream) {
  return entry([&](Machine&) {
    const StreamRef found = find_stream(stream);
    found->forbid_capture();
    forbid_captures();
    require(found->queue().idle(), Refusal::kNotReady);
  });
}

hipError_t hipStreamWriteValue64(hipStream_t stream, void* address, uint64_t value, unsigned int) {
  return entry([&](Machine&) {
    require(!has_flaw("refuses_writes"), Refusal::kInvalidValue);
    if (!has_flaw("loses_writes")) {
      submit_ignoring_capture(find_stream(stream), [&word = at<Word>(address), value] {
        word.store(value, std::memory_order_release);
        ++stream_writes;
        return true;
      });
    }
  });
}

hipError_t hipStreamWaitValue64(hipStream_t stream, void* address, uint64_t value,
                                unsigned int flags, uint64_t mask) {
  return entry([&](Machine&) {
    require(!is_set("GPU_STREAMOPS_CP_WAIT", "1"), Refusal::kInvalidValue);
    require(flags == hipStreamWaitValueGte, Refusal::kNotSupported);
    if (!has_flaw("ignores_waits")) {
      submit_ignoring_capture(find_stream(stream), wait_for(at<Word>(address), value, mask));
    }
  });
}

// After a fault a callback still runs, and as in ROCm its status says nothing of that.
hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* data,
                                unsigned int flags) {
  return entry([&](Machine&) {
    require(flags == 0, Refusal::kInvalidValue);
    const StreamRef found = find_stream(stream);
    ++callbacks_added;
    found->queue().push([=] {
      callback(stream, hipSuccess, data);
      return true;
    });
  });
}

hipError_t hipMemsetD32Async(hipDeviceptr_t address, int value, size_t count, hipStream_t stream) {
  return entry([&](Machine&) {
    require(count == 1, Refusal::kNotSupported);
    find_stream(stream)->submit([&word = at<Word32>(address), value] {
      word = value;
      return true;
    });
  });
}

// One word. Host memory must be registered, or the copy would not be asynchronous.
hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind,
                          hipStream_t stream) {
  return entry([&](Machine&) {
    if (size != sizeof(Word32)) {
      const auto bytes_at = [&](const void* address) {
        return Machine::get().memory().bytes_at(*device(), reinterpret_cast<DeviceAddress>(address),
                                                size);
      };
      find_stream(stream)->submit([target = bytes_at(to), source = bytes_at(from)] {
        std::ranges::copy(source, target.begin());
        return true;
      });
      return;
    }
    find_stream(stream)->submit([&target = either_word(to), &source = either_word(from)] {
      target = source.load();
      return true;
    });
  });
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) {
  return entry([&](Machine&) { find_stream(stream)->begin_capture(); });
}

// It tells whether the capture is still valid, but makes no graph.
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return entry([&](Machine&) {
    find_stream(stream)->end_capture();
    *graph = nullptr;
  });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  return entry([&](Machine&) {
    const Stream::Capture capture = find_stream(stream)->capture();
    *status = capture == Stream::Capture::kNone     ? hipStreamCaptureStatusNone
              : capture == Stream::Capture::kActive ? hipStreamCaptureStatusActive
                                                    : hipStreamCaptureStatusInvalidated;
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
