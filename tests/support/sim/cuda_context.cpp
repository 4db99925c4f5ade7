// The simulated CUDA driver: errors, devices, contexts and memory.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <tuple>
#include <utility>

#include "tests/support/sim/cuda_entry.hpp"

namespace evring::sim {
namespace {

struct ErrorCode {
  Refusal refusal;
  CUresult result;
  const char* name;
};

#define EVRING_ERROR_CODE(refusal, result) \
  ErrorCode { Refusal::refusal, result, #result }
constexpr std::array kErrorCodes{
    EVRING_ERROR_CODE(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED),
    EVRING_ERROR_CODE(kNoDevice, CUDA_ERROR_NO_DEVICE),
    EVRING_ERROR_CODE(kInvalidDevice, CUDA_ERROR_INVALID_DEVICE),
    EVRING_ERROR_CODE(kInvalidValue, CUDA_ERROR_INVALID_VALUE),
    EVRING_ERROR_CODE(kInvalidHandle, CUDA_ERROR_INVALID_HANDLE),
    EVRING_ERROR_CODE(kInvalidContext, CUDA_ERROR_INVALID_CONTEXT),
    EVRING_ERROR_CODE(kFaulted, CUDA_ERROR_ASSERT),
    EVRING_ERROR_CODE(kNotReady, CUDA_ERROR_NOT_READY),
    EVRING_ERROR_CODE(kAlreadyRegistered, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED),
    EVRING_ERROR_CODE(kNotRegistered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED),
    EVRING_ERROR_CODE(kNotFound, CUDA_ERROR_NOT_FOUND),
    EVRING_ERROR_CODE(kNotSupported, CUDA_ERROR_NOT_SUPPORTED),
    EVRING_ERROR_CODE(kIllegalState, CUDA_ERROR_ILLEGAL_STATE),
    EVRING_ERROR_CODE(kCaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
    EVRING_ERROR_CODE(kCaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
};
#undef EVRING_ERROR_CODE

// Trivially destructible, since exit handlers call the driver after thread-local destructors.
class ContextStack {
 public:
  [[nodiscard]] CUcontext top() const { return size_ > 0 ? contexts_[size_ - 1] : nullptr; }

  void push(CUcontext context) {
    require(size_ < contexts_.size(), Refusal::kNotSupported);
    contexts_[size_++] = context;
  }

  void pop() { size_ -= size_ > 0 ? 1 : 0; }

 private:
  std::array<CUcontext, 32> contexts_{};
  std::size_t size_ = 0;
};

thread_local ContextStack context_stack;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local bool is_in_callback = false;

}  // namespace

CUresult result_of(Refusal refusal) {
  return std::ranges::find(kErrorCodes, refusal, &ErrorCode::refusal)->result;
}

void call_back(CUhostFn function, void* argument) {
  const bool was_in_callback = std::exchange(is_in_callback, true);
  function(argument);
  is_in_callback = was_in_callback;
}

void forbid_call_from_callback() {
  if (is_in_callback) {
    std::fputs("a callback of the CUDA driver has called the driver\n", stderr);
    std::abort();
  }
}

std::shared_ptr<Context> current_context() {
  return Machine::get().context(handle_of(context_stack.top()));
}

void forbid_captures() {
  if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
    Machine::get().forbid_captures();
  }
}

}  // namespace evring::sim

using namespace evring::sim;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

[[gnu::visibility("default")]] void evring_sim_run_orphaned_work() { Machine::run_orphaned_work(); }

CUresult cuGetErrorName(CUresult result, const char** name) {
  const auto* found = std::ranges::find(kErrorCodes, result, &ErrorCode::result);
  *name = found != kErrorCodes.end() ? found->name : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned int) {
  try {
    Machine::initialize(std::getenv("CUDA_VISIBLE_DEVICES"));
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return result_of(refusal);
  }
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  return entry([&](Machine& machine) { *count = machine.device_count(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return entry([&](Machine& machine) {
    machine.require_device(ordinal);
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return entry([&](Machine& machine) {
    machine.require_device(device);
    require(size > 0, Refusal::kInvalidValue);
    name[std::string_view("simulated").copy(name, static_cast<std::size_t>(size) - 1)] = '\0';
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return entry([&](Machine& machine) { std::ranges::copy(machine.uuid(device), uuid->bytes); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return entry([&](Machine& machine) {
    machine.require_device(device);
    *value = attribute == CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS ? 1 : 0;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return entry([&](Machine& machine) {
    *context = reinterpret_cast<CUcontext>(machine.retain_primary_context(device));
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return entry([&](Machine& machine) { machine.release_primary_context(device); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned int* flags, int* active) {
  return entry([&](Machine& machine) {
    *active = machine.has_primary_context(device) ? 1 : 0;
    *flags = 0;
  });
}

[[gnu::visibility("default")]] CUresult cuCtxCreate_v2(CUcontext* context, unsigned int,
                                                       CUdevice device) {
  return entry([&](Machine& machine) {
    *context = reinterpret_cast<CUcontext>(machine.create_context(device));
    context_stack.push(*context);
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return entry([&](Machine& machine) {
    machine.destroy_context(handle_of(context));
    if (context_stack.top() == context) {
      context_stack.pop();
    }
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return entry([&](Machine&) { *context = context_stack.top(); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return entry([&](Machine&) {
    context_stack.pop();
    if (context != nullptr) {
      context_stack.push(context);
    }
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return entry([&](Machine& machine) {
    std::ignore = machine.context(handle_of(context));
    context_stack.push(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return entry([&](Machine&) {
    require(context_stack.top() != nullptr, Refusal::kInvalidContext);
    if (context != nullptr) {
      *context = context_stack.top();
    }
    context_stack.pop();
  });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return entry([&](Machine& machine) {
    *id = machine.context(handle_of(context != nullptr ? context : context_stack.top()))->id();
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return entry([&](Machine&) { *device = current_context()->ordinal(); });
}

CUresult cuCtxSynchronize() {
  return entry([&](Machine&) {
    forbid_captures();
    const std::shared_ptr<Context> context = current_context();
    context->drain();
    context->require_healthy();
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return entry([&](Machine&) { std::swap(*mode, capture_mode); });
}

CUresult cuMemHostRegister(void* host, size_t size, unsigned int flags) {
  return entry([&](Machine& machine) {
    forbid_captures();
    require(std::getenv("EVRING_SIM_CONFIDENTIAL") == nullptr, Refusal::kNotSupported);
    machine.memory().add(*current_context(), host, size,
                         (flags & CU_MEMHOSTREGISTER_PORTABLE) != 0);
  });
}

CUresult cuMemHostUnregister(void* host) {
  return entry([&](Machine& machine) {
    forbid_captures();
    current_context()->drain();
    machine.memory().remove(host);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned int) {
  return entry([&](Machine& machine) {
    *address = machine.memory().device_address(*current_context(), host);
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return entry([&](Machine& machine) {
    require(attribute == CU_POINTER_ATTRIBUTE_CONTEXT, Refusal::kNotSupported);
    const Handle owner = machine.handle_of_context(machine.memory().owner_of(address));
    *static_cast<CUcontext*>(value) = reinterpret_cast<CUcontext>(owner);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
