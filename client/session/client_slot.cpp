#include "client/session/client_slot.hpp"

#include <algorithm>

#include "client/runtime/liveness_thread.hpp"

namespace evring::client {

std::vector<std::uint32_t> ClientSlot::lease(shm::Resource resource, std::size_t have) const {
  keeper.require_accepted(arena);
  return daemon.lease(arena, client, resource,
                      static_cast<std::uint32_t>(std::max<std::size_t>(have / shm::kBlockSize, 1)));
}

}  // namespace evring::client
