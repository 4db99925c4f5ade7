// A default stream's pointer is the same on every GPU, and means that of the thread's current GPU.
// PyTorch and CuPy track their own current GPU, and switch the thread to it only when they enqueue
// work. So before the binding uses one of their default streams, it must switch too.
#pragma once

#include <evring/evring.h>

namespace evring::python {

bool has_current_cuda_context() noexcept;

// Makes a GPU current for a scope.
class CurrentDevice {
 public:
  explicit CurrentDevice(evring_device device) noexcept;
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

  // False if the switch failed, so that a default stream would be another GPU's.
  [[nodiscard]] bool is_current() const noexcept { return is_current_; }

 private:
  bool is_current_ = false;
  bool has_pushed_context_ = false;
  int previous_hip_device_ = -1;
};

}  // namespace evring::python
