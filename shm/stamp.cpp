#include "shm/stamp.hpp"

#include "base/clock.hpp"

namespace evring::shm {

std::uint32_t clock_of(const DeviceId& device) noexcept {
  const std::uint64_t folded = device.uuid[0] ^ device.uuid[1];
  return static_cast<std::uint32_t>(folded ^ (folded >> 32)) | 1;
}

void stamp_now(Stamp& stamp, std::uint64_t position, std::uint32_t error_ns) noexcept {
  // Releases: whoever reads one of the new fields also sees that the position has moved.
  stamp.position.store(0, std::memory_order_relaxed);
  stamp.time.store(base::to_ns(base::Clock::now()), std::memory_order_release);
  stamp.offset.store(0, std::memory_order_release);
  stamp.clock.store(0, std::memory_order_release);
  stamp.error_ns.store(error_ns, std::memory_order_release);
  stamp.position.store(position, std::memory_order_release);
}

std::optional<Reading> read_stamp(const Stamp& stamp, std::uint64_t position) noexcept {
  if (stamp.position.load() != position) {
    return std::nullopt;
  }
  const Reading reading{stamp.time.load(), stamp.offset.load(), stamp.clock.load(),
                        stamp.error_ns.load()};
  return stamp.position.load() == position ? std::optional(reading) : std::nullopt;
}

}  // namespace evring::shm
