#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>

#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::test::cuda {

// The stream's context must be current. Like all else, a graph is freed only on request.
class Graph {
 public:
  // Captures what `enqueue` does, in the mode that forbids the most. Throws if that spoils it.
  Graph(const Stream& stream, const std::function<void()>& enqueue) : stream_(stream.native()) {
    EVRING_CUDA_CALL(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_GLOBAL);
    enqueue();
    CUgraph graph = nullptr;
    EVRING_CUDA_CALL(cuStreamEndCapture, stream_, &graph);
    EVRING_CUDA_CALL(cuGraphGetNodes, graph, nullptr, &nodes_);
    EVRING_CUDA_CALL(cuGraphInstantiateWithFlags, &executable_, graph, 0);
    EVRING_CUDA_CALL(cuGraphDestroy, graph);
  }

  [[nodiscard]] std::size_t nodes() const { return nodes_; }

  // Keep to a few behind a wait, as each node takes room in the stream's queue.
  void launch(std::size_t times = 1) const {
    for (std::size_t i = 0; i < times; ++i) {
      EVRING_CUDA_CALL(cuGraphLaunch, executable_, stream_);
    }
  }

  void destroy() { EVRING_CUDA_CALL(cuGraphExecDestroy, executable_); }

 private:
  CUstream stream_;
  CUgraphExec executable_ = nullptr;
  std::size_t nodes_ = 0;
};

}  // namespace evring::test::cuda
