// What the library needs from a GPU vendor: stream operations on registered host memory. Each
// back end loads its driver at run time, and never creates a context.
#pragma once

#include <evring/evring.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "gpu/context.hpp"

namespace evring::gpu {

struct StreamInfo {
  Context* context;
  // Tells the stream from all others that the context has ever had; 0 if that is not possible.
  std::uint64_t id;
  // Tells it from all others that the context has now. Never 0.
  std::uint64_t key;
};

class Driver {
 public:
  virtual ~Driver() = default;

  // By ordinal.
  [[nodiscard]] virtual const std::vector<Device>& devices() const noexcept = 0;

  // Whether the stream's work goes into a graph, which would freeze a position and replay it.
  virtual bool is_capturing(void* stream) = 0;

  virtual Context& context_of(void* stream) = 0;

  // Not during a capture.
  virtual StreamInfo inspect(void* stream) = 0;

  virtual void synchronize(const Device& device) = 0;
};

enum class Loading : std::uint8_t {
  kInitialise,
  kOnlyIfInUse,  // Initialising a driver spoils it for forked children.
};

// Throws kUnsupported if the back end was not built, or its driver is missing or has no device.
std::unique_ptr<Driver> load_driver(evring_backend kind, Loading loading);

}  // namespace evring::gpu
