#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "gpu/vendor/cuda.hpp"
#include "gpu/vendor/hip.hpp"

namespace evring::gpu {

// Finds out whether the application has a GPU context, without loading or initialising a driver. If
// it has, a record on the host could complete before the GPU work that it was meant to follow. That
// is just as true in a build without back ends, so this uses none.
class ContextProbe {
 public:
  bool finds_any() noexcept;

 private:
  void look_for_drivers() noexcept;

  std::mutex mutex_;
  std::atomic<std::uint64_t> loads_seen_ = 0;
  std::atomic<const CudaFunctions<>*> cuda_ = nullptr;
  std::atomic<const HipFunctions<>*> hip_ = nullptr;
};

}  // namespace evring::gpu
