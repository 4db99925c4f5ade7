#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace evring::gpu {

class Library;

// Finds out whether the application has a GPU context. It needs no back end, since a host record
// would be as early in a library that was built without one.
class ContextProbe {
 public:
  bool finds_any() noexcept;

 private:
  struct Cuda;

  void look_for_drivers() noexcept;

  std::mutex mutex_;
  std::atomic<std::uint64_t> loads_seen_ = 0;
  std::atomic<const Cuda*> cuda_ = nullptr;
  std::atomic<const Library*> hip_ = nullptr;
};

}  // namespace evring::gpu
