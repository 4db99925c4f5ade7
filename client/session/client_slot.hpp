#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "client/control/daemon_client.hpp"

#include "shm/arena.hpp"

namespace evring::client {

class LivenessThread;

// This process's place in one arena.
struct ClientSlot {
  DaemonClient& daemon;
  LivenessThread& keeper;
  shm::Arena arena;
  std::uint32_t client;

  [[nodiscard]] shm::Client& shared() const noexcept { return arena.client(client); }

  // Asks for as many entries again as the caller has, so that leases soon stop. It can take as long
  // as the daemon timeout, so the caller holds no lock that closing an event needs.
  [[nodiscard]] std::vector<std::uint32_t> lease(shm::Resource resource, std::size_t have) const;
};

}  // namespace evring::client
