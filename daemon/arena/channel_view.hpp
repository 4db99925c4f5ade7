#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "daemon/arena/buffer_table.hpp"
#include "shm/channel.hpp"
#include "shm/handle.hpp"

namespace evring::daemon {

// A channel as it stood at about one moment, for display.
struct ChannelView {
  struct Member {
    shm::Side side;
    std::optional<shm::Handle> life;  // Nothing for a writer that is only expected.
    shm::ProcessInfo process;
    bool is_waiting;
    // It holds a slot, or is a reader that has a message to take.
    bool keeps_a_slot;
  };

  shm::ChannelShape shape;
  std::uint64_t sequence = 0;
  std::uint32_t messages = 0;
  std::vector<Member> members{};

  // It reads the file and maps nothing, so holes that a client has left cost the daemon no memory.
  // Nothing if the file is not a channel's.
  static std::optional<ChannelView> read(const BufferTable::Kept& control);
};

}  // namespace evring::daemon
