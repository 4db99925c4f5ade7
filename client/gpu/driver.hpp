// What the library needs from a GPU vendor: stream operations on registered host memory. Each
// back end loads its driver at run time, and never creates a context.
#pragma once

#include <evring/evring.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "shm/arena.hpp"
#include "shm/notes.hpp"
#include "shm/ring.hpp"

namespace evring::client::gpu {

using DeviceAddress = std::uint64_t;

constexpr DeviceAddress signal_at(DeviceAddress signals, std::uint64_t position) noexcept {
  return signals + shm::slot_of(position) * sizeof(shm::Word64);
}

struct Device {
  std::int32_t ordinal;
  shm::DeviceId id;
};

// Where streams live and memory is registered. Never destroyed, even if the driver's context is.
class Context {
 public:
  explicit Context(const Device& device) noexcept : device_(device) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  [[nodiscard]] const Device& device() const noexcept { return device_; }

  // Where this context's streams find Ring::signals. Registers the ring's block on first use.
  DeviceAddress signals_of(const shm::RingRef& ring);

  // Enqueues a wait until the word is at least `value`.
  virtual void enqueue_wait(void* stream, DeviceAddress word, std::uint64_t value) = 0;

  // Enqueues a write of `value` behind the stream's work and that work's writes, and behind a wait
  // for `after` on the same word unless that is 0.
  virtual void enqueue_write(void* stream, DeviceAddress word, std::uint64_t value,
                             std::uint64_t after) = 0;

  // What has happened to the context, if its streams will never run again. For one thread only.
  virtual std::optional<std::string> find_fault() = 0;

 protected:
  virtual DeviceAddress register_memory(void* memory, std::size_t size) = 0;

 private:
  // Each context has its own mapping of a block. One shared registration would end with the
  // context that made it. None is ever undone: that would block while any stream waits.
  struct Window {
    shm::Mapping mapping;
    DeviceAddress address;
  };

  const Device& device_;
  std::mutex mutex_;
  std::map<std::pair<const shm::Arena*, std::uint32_t>, Window> windows_;
};

struct StreamInfo {
  Context* context;
  // Tells the stream from all others that the context has ever had; 0 if that is not possible.
  std::uint64_t id;
};

class Driver {
 public:
  virtual ~Driver() = default;

  [[nodiscard]] virtual const std::vector<Device>& devices() const noexcept = 0;

  // Throws kUnsupported if the stream is being captured into a graph, which would freeze a
  // record's position and replay it.
  virtual void refuse_capture(void* stream) = 0;

  virtual StreamInfo inspect(void* stream) = 0;
};

enum class Loading : std::uint8_t {
  kInitialise,
  kOnlyIfInUse,  // Initialising a driver spoils it for forked children.
};

// Throws kUnsupported if the back end was not built, or its driver is missing or has no device.
std::unique_ptr<Driver> load_driver(evring_backend kind, Loading loading);

}  // namespace evring::client::gpu
