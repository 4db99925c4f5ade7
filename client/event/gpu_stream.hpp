#pragma once

#include <evring/evring.h>

#include "client/runtime/stream_runtime.hpp"

namespace evring::client {

// A stream of a GPU, with what it takes to use it.
struct GpuStream {
  GpuStream(StreamRuntime& its_runtime, evring_stream stream)
      : runtime(its_runtime), driver(its_runtime.driver(stream.kind)), pointer(stream.pointer) {}

  [[nodiscard]] bool is_capturing() const { return driver.is_capturing(pointer); }
  [[nodiscard]] gpu::Context& context() const { return driver.context_of(pointer); }
  [[nodiscard]] gpu::StreamInfo inspect() const { return driver.inspect(pointer); }

  StreamRuntime& runtime;
  gpu::Driver& driver;
  void* pointer;
};

}  // namespace evring::client
