// Memory that lasts as long as an event has a holder.
//
// anchor   That event. Its handle and its name are the buffer's or the channel's, and its ring has
//          kIsBuffer or kIsChannel.
// part     One descriptor's worth of the memory. A buffer has only part 0. The daemon keeps each
//          part's descriptor, and the holders offer theirs to a daemon that has restarted.
#pragma once

#include <cstdint>

#include "shm/handle.hpp"
#include "shm/notes.hpp"

namespace evring::shm {

inline constexpr std::uint64_t kMaxBufferBytes = std::uint64_t{1} << 40;

struct MemoryPart {
  Handle anchor;
  std::uint32_t index = 0;
  std::uint64_t version = 0;  // A part replaces the one with its index and a lower version.
  std::uint64_t bytes = 0;
  DeviceId device{};  // All zeros for the host.

  [[nodiscard]] bool is_on_gpu() const noexcept { return device.kind != 0; }
};

}  // namespace evring::shm
