// The simulated CUDA driver: streams, their memory operations, kernels and host functions.
#include <atomic>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "tests/support/sim/cuda_entry.hpp"
#include "tests/support/sim/kernels.hpp"

namespace evring::sim {

StreamRef find_stream(CUstream stream) {
  if (stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
    return Machine::get().stream(handle_of(stream));
  }
  const std::shared_ptr<Context> context = current_context();
  return {context, stream == CU_STREAM_PER_THREAD ? context->this_threads_stream()
                                                  : context->default_stream()};
}

StreamRef stream_for_work(CUstream stream) {
  StreamRef found = find_stream(stream);
  require(found.context == current_context(), Refusal::kInvalidContext);
  return found;
}

namespace {

StreamRef stream_for_query(CUstream stream) {
  StreamRef found = find_stream(stream);
  found->forbid_capture();
  forbid_captures();
  return found;
}

template <class T = std::uint64_t>
std::atomic<T>& word_at(const StreamRef& stream, CUdeviceptr address) {
  return Machine::get().memory().at<std::atomic<T>>(*stream.context, address);
}

template <class T>
Queue::Operation write_value(const StreamRef& stream, CUdeviceptr address, T value,
                             unsigned int flags) {
  require(flags == CU_STREAM_WRITE_VALUE_DEFAULT, Refusal::kInvalidValue);
  return [&word = word_at<T>(stream, address), value] {
    word.store(value, std::memory_order_release);
    return true;
  };
}

Queue::Operation wait_value(const StreamRef& stream, CUdeviceptr address, std::uint64_t value,
                            unsigned int flags) {
  if (flags == CU_STREAM_WAIT_VALUE_EQ) {
    return [&word = word_at(stream, address), value] { return word.load() == value; };
  }
  require(flags == CU_STREAM_WAIT_VALUE_GEQ, Refusal::kNotSupported);
  return [&word = word_at(stream, address), value] {
    return static_cast<std::int64_t>(word.load(std::memory_order_acquire) - value) >= 0;
  };
}

Queue::Operation batched(const StreamRef& stream, const CUstreamBatchMemOpParams& op) {
  if (op.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64) {
    return wait_value(stream, op.waitValue.address, op.waitValue.value64, op.waitValue.flags);
  }
  require(op.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64, Refusal::kNotSupported);
  return write_value(stream, op.writeValue.address, op.writeValue.value64, op.writeValue.flags);
}

}  // namespace
}  // namespace evring::sim

using namespace evring::sim;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned int) {
  return entry([&](Machine& machine) {
    *stream = reinterpret_cast<CUstream>(machine.create_stream(current_context()));
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return entry([&](Machine& machine) { machine.destroy_stream(handle_of(stream)); });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return entry([&](Machine& machine) {
    const Handle owner = machine.handle_of_context(find_stream(stream).context->id());
    *context = reinterpret_cast<CUcontext>(owner);
  });
}

CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return entry([&](Machine&) {
    const StreamRef found = find_stream(stream);
    found->forbid_capture();
    *id = found->id();
  });
}

CUresult cuStreamQuery(CUstream stream) {
  return entry([&](Machine&) {
    const StreamRef found = stream_for_query(stream);
    const bool idle = found->queue().idle();
    found.context->require_healthy();
    require(idle, Refusal::kNotReady);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return entry([&](Machine&) {
    const StreamRef found = stream_for_query(stream);
    found->queue().drain();
    found.context->require_healthy();
  });
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value,
                              unsigned int flags) {
  return entry([&](Machine&) {
    const StreamRef found = stream_for_work(stream);
    found->submit(write_value(found, address, value, flags));
  });
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value,
                             unsigned int flags) {
  return entry([&](Machine&) {
    const StreamRef found = stream_for_work(stream);
    found->submit(wait_value(found, address, value, flags));
  });
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned int count, CUstreamBatchMemOpParams* ops,
                            unsigned int flags) {
  return entry([&](Machine&) {
    require(count > 0 && count < 256 && flags == 0, Refusal::kInvalidValue);
    const StreamRef found = stream_for_work(stream);
    std::vector<Queue::Operation> operations;
    for (const CUstreamBatchMemOpParams& op : std::span(ops, count)) {
      operations.push_back(batched(found, op));
    }
    for (Queue::Operation& operation : operations) {
      found->submit(std::move(operation));
    }
  });
}

// Like the real one, it blocks while any stream of the context waits.
CUresult cuModuleLoadData(CUmodule* loaded, const void* image) {
  return entry([&](Machine&) {
    forbid_captures();
    const std::shared_ptr<Context> context = current_context();
    context->drain();
    context->require_healthy();
    *loaded = static_cast<CUmodule>(const_cast<void*>(image));
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  return entry([&](Machine&) {
    *function = reinterpret_cast<CUfunction>(const_cast<Kernel*>(&find_kernel(name)));
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned int, unsigned int, unsigned int, unsigned int,
                        unsigned int, unsigned int, unsigned int, CUstream stream, void** arguments,
                        void**) {
  return entry([&](Machine& machine) {
    const StreamRef found = stream_for_work(stream);
    const auto* kernel = reinterpret_cast<const Kernel*>(function);
    found->submit(kernel->bind(*found.context, machine.memory(), arguments));
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  return entry([&](Machine&) {
    stream_for_work(stream)->submit([function, argument] {
      call_back(function, argument);
      return true;
    });
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
