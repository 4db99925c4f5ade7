#pragma once

#include <array>
#include <cstdint>

namespace evring::python {

// torch.Stream.wait_event() takes any object's memory for a c10::Event, and would skip the wait or
// crash. An object that starts with these bytes reads as a recorded event of the "meta" device,
// which PyTorch refuses with an exception before it follows any pointer.
class NotATorchEvent {
 protected:
  NotATorchEvent() noexcept { bytes_.fill(kMetaDevice); }

 private:
  static constexpr std::uint8_t kMetaDevice = 14;

  // They start at byte 24 of the Python object. PyTorch reads the device at 40, and whether the
  // event has been recorded at 48.
  std::array<std::uint8_t, 32> bytes_;
};

}  // namespace evring::python
