// The GPU vendors that `evring doctor` checks. A round trip needs a GPU context, which libevring
// never creates, so the doctor calls each driver itself for that.
#pragma once

#include <evring/evring.h>

#include <memory>
#include <span>
#include <string>

namespace evring::cli {

// A vendor's driver, loaded. Its methods throw if the driver reports an error.
class VendorDriver {
 public:
  virtual ~VendorDriver() = default;

  [[nodiscard]] virtual std::string version() const = 0;

  // Makes the device's null stream this thread's, and returns the device's model.
  [[nodiscard]] virtual std::string select(int ordinal) const = 0;
};

struct Vendor {
  const char* name;
  evring_backend kind;
  const char* device_file;  // Exists if the kernel has a driver for such a GPU.
  std::unique_ptr<VendorDriver> (*load)();
  const char* driver_advice;  // Shown if the driver does not load or finds no GPU.
  const char* device_advice;  // Shown if a round trip on a GPU fails.
};

std::span<const Vendor> vendors();

}  // namespace evring::cli
