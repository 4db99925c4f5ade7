// What the library needs from a GPU vendor: stream operations on registered host memory. Each
// back end loads its driver at run time, and never creates a context.
#pragma once

#include <evring/evring.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "gpu/context.hpp"
#include "gpu/device_memory.hpp"
#include "gpu/vendor/library.hpp"

namespace evring::gpu {

// Which context a stream belongs to, and how to recognise the stream again.
struct StreamInfo {
  Context* context;
  // Tells the stream from all others that the context has ever had; 0 if that is not possible.
  std::uint64_t id;
  // Tells it from all others that the context has now. Never 0.
  std::uint64_t key;
};

// One vendor's back end: its devices, and the way from a stream to its Context.
class Driver {
 public:
  virtual ~Driver() = default;

  // By ordinal.
  [[nodiscard]] const std::vector<Device>& devices() const noexcept { return devices_; }

  // Whether the stream's work is being captured into a graph. An ordinary record or wait would be
  // wrong there, since every replay would repeat the same position of the ring.
  virtual bool is_capturing(void* stream) = 0;

  virtual Context& context_of(void* stream) = 0;

  // The stream must not be capturing.
  virtual StreamInfo inspect(void* stream) = 0;

  // Blocks until the device has done all of this process's work.
  virtual void synchronize(const Device& device) = 0;

  // Throws kUnsupported if the driver cannot share memory by descriptor.
  virtual const DeviceMemory& memory() = 0;

 protected:
  std::vector<Device> devices_;  // Filled by the back end's constructor.
};

// Throws kUnsupported if the back end was not built, or its driver is missing or has no device.
std::unique_ptr<Driver> load_driver(evring_backend kind, Loading loading);

}  // namespace evring::gpu
