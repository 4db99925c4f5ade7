#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "shm/arena.hpp"

namespace evring::client {

// An arena, and this process's place in its table of clients.
struct ClientSlot {
  // Asks the daemon for blocks of a resource, and returns the indices of those that it grants.
  using Lessor = std::function<std::vector<std::uint32_t>(const ClientSlot&, shm::Resource,
                                                          std::uint32_t blocks)>;

  shm::Arena arena;
  std::uint32_t client;
  Lessor lessor;

  [[nodiscard]] shm::Client& shared() const noexcept { return arena.client(client); }

  // Asks for as many entries again as the caller has, so that leases soon stop, and returns their
  // indices. It can take as long as the daemon timeout, so the caller holds no lock that closing an
  // event needs.
  [[nodiscard]] std::vector<std::uint32_t> lease(shm::Resource resource, std::size_t have) const {
    const auto blocks =
        static_cast<std::uint32_t>(std::max<std::size_t>(have / shm::kBlockSize, 1));
    std::vector<std::uint32_t> entries;
    for (const std::uint32_t block : lessor(*this, resource, blocks)) {
      for (std::uint32_t i = 0; i < shm::kBlockSize; ++i) {
        entries.push_back(block * shm::kBlockSize + i);
      }
    }
    return entries;
  }
};

}  // namespace evring::client
