#pragma once

#include <evring/evring.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "client/event/event.hpp"
#include "gpu/driver.hpp"
#include "shm/buffer.hpp"

namespace evring::client {

// What an evring_buffer is: one opening of one part of an anchor's memory (shm/buffer.hpp). It is
// mapped on first use, so a process can keep GPU memory alive without starting a driver.
class Buffer {
 public:
  struct Releaser {
    void operator()(Buffer* buffer) const noexcept { buffer->release(); }
  };
  using Owned = std::unique_ptr<Buffer, Releaser>;

  struct NewPart {
    std::uint32_t index = 0;
    std::uint64_t version = 0;
    std::uint64_t bytes = 0;
    const gpu::Device* device = nullptr;  // Null for the host.
    bool is_sparse = false;
  };

  static Owned create(Event::Shared anchor, const NewPart& part);
  static Owned open(Event::Shared anchor, std::uint32_t index, std::uint64_t version);

  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept;

  // A forked child becomes a holder here.
  const Event::Shared& anchor();
  [[nodiscard]] const shm::MemoryPart& part() const noexcept { return memory_->part; }

  // Makes the memory usable by the stream, and returns its address.
  std::byte* map(evring_stream stream);

 private:
  // All that must outlast the GPU work that may use the memory.
  struct View {
    std::uint64_t bytes;
    std::uint32_t generation = 0;  // In which the fields after `on_host` were set.
    std::optional<shm::Mapping> on_host{};
    gpu::Driver* driver = nullptr;
    std::byte* on_gpu = nullptr;
    gpu::Context* pinned_in = nullptr;
    std::vector<const gpu::Device*> users{};

    void end() const;
  };

  Buffer(Event::Shared anchor, std::shared_ptr<const HeldMemory> memory);
  ~Buffer();

  void map_on_host(gpu::Driver* driver, gpu::Context* context);
  void map_on_gpu(const gpu::Context* context);

  const Event::Shared anchor_;
  const std::shared_ptr<const HeldMemory> memory_;
  std::atomic<std::uint32_t> references_ = 1;
  std::atomic<std::uint32_t> held_in_ = 0;  // The generation whose LivenessThread has `memory_`.
  // These two spare the usual call the lock, Process::mapping, that guards the view.
  std::atomic<std::byte*> address_ = nullptr;
  std::atomic<const gpu::Context*> last_context_ = nullptr;
  std::shared_ptr<View> view_;
};

// Throws kUnsupported if this process does not see the GPU.
const gpu::Device& device_with(const shm::DeviceId& id);

}  // namespace evring::client
