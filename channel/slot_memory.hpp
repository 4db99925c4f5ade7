#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "channel/control.hpp"

namespace evring::channel {

// The parts that hold a channel's data, as this process has them open. One thread at a time.
class SlotMemory {
 public:
  struct Place {
    OwnedBuffer part;
    std::byte* data;
    evring_device device;
  };

  explicit SlotMemory(const Control& control)
      : control_(control), own_(control.shape().most_slots()) {}

  // For the channel's creator.
  void allocate(evring_device device);

  // Opens the parts that are new, and closes those that they replace. Every holder does so, since
  // only the holders can bring them through a restart of the daemon.
  void keep_up();

  [[nodiscard]] bool is_on_gpu() const noexcept { return info_.device.kind != EVRING_BACKEND_HOST; }
  // The first of these starts the GPU's driver if that is needed to number the device.
  [[nodiscard]] evring_device device();
  [[nodiscard]] evring_device known_device() const noexcept { return info_.device; }

  // Whether the slot has memory. It may have been lost with the daemon and all that had it open.
  bool exists(std::uint32_t slot);
  // The slot's memory must exist.
  Place map(std::uint32_t slot, evring_stream stream);
  // For the writer that has claimed the slot.
  void replace(std::uint32_t slot, evring_device device);

 private:
  struct Own {
    std::uint64_t version = 0;
    OwnedBuffer part{};
  };

  [[nodiscard]] std::uint64_t stride() const noexcept;
  void take_device_from_header();
  OwnedBuffer create(std::uint32_t index, std::uint64_t version, std::uint64_t bytes,
                     evring_device device);
  OwnedBuffer open(std::uint32_t index, std::uint64_t version);
  evring_buffer* part_of(std::uint32_t slot);

  const Control& control_;
  OwnedBuffer packed_;
  std::vector<Own> own_;
  evring_buffer_info info_{};  // Of any part, for its device.
  std::uint64_t changes_seen_ = 0;
};

}  // namespace evring::channel
