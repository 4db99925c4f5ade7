// A default stream's pointer is the same on every GPU, and means the thread's current one, which
// may be another or none. PyTorch and CuPy know which they mean, and switch to it; so must we.
#pragma once

#include <evring/evring.h>

namespace evring::python {

bool has_current_cuda_context() noexcept;

// Makes a GPU current for a while.
class CurrentDevice {
 public:
  explicit CurrentDevice(evring_device device) noexcept;
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice();

  // False if the stream would be taken for another GPU's.
  [[nodiscard]] bool is_current() const noexcept { return is_current_; }

 private:
  void enter_cuda(int ordinal) noexcept;
  void enter_hip(int ordinal) noexcept;

  bool is_current_ = false;
  bool has_pushed_context_ = false;
  int previous_hip_device_ = -1;
};

}  // namespace evring::python
