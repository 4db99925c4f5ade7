#pragma once

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <vector>

#include "daemon/arena/buffer_table.hpp"
#include "daemon/arena/client_table.hpp"
#include "daemon/arena/domain_environment.hpp"
#include "daemon/arena/group_index.hpp"
#include "daemon/arena/leases.hpp"
#include "daemon/arena/loss_log.hpp"
#include "daemon/arena/retired_rings.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {

// An arena, with the daemon's own state about it, which lies where no client can change it.
struct HostedArena {
  HostedArena(shm::Arena mapped, const ArenaUsage& usage, const DomainEnvironment& environment)
      : memory(std::make_shared<shm::Arena>(std::move(mapped))),
        leases(*memory, usage, environment.memory),
        losses(*memory, usage, leases),
        clients(*memory, environment.now()),
        retired(environment.limits),
        last_used(environment.now()) {
    memory->header().has_gatekeeper.store(1);
  }

  [[nodiscard]] shm::RingRef ring(std::uint32_t index) const noexcept { return {*memory, index}; }

  // Calls `visit(client, index)` for each entry that a live client has leased and can use.
  void for_each_leased(shm::Resource resource, const auto& visit) const {
    for (std::uint32_t block = 0; block < leases.blocks(resource); ++block) {
      const shm::Block& lease = memory->block(resource, block);
      const std::uint32_t client = lease.lessee.load() - 1;
      if (clients.is_alive(client) && lease.offered_by.load() == 0) {
        for (std::uint32_t i = 0; i < shm::kBlockSize; ++i) {
          visit(client, block * shm::kBlockSize + i);
        }
      }
    }
  }

  // Shared with the threads that sleep on its words.
  std::shared_ptr<const shm::Arena> memory;
  Leases leases;
  LossLog losses;
  ClientTable clients;
  // Where Names looks for a name. The names themselves stay in the arena.
  std::pmr::unsynchronized_pool_resource name_entries;  // Half the size that malloc gives each.
  std::pmr::unordered_multimap<std::uint32_t, std::uint32_t> rings_by_name_hash{&name_entries};
  std::vector<std::uint32_t> name_hash_by_ring;           // 0 for a ring that has no entry above.
  std::unordered_map<std::uint32_t, std::uint32_t> pins;  // How many Pins each ring has.
  RetiredRings retired;
  GroupIndex groups;
  BufferTable buffers{*memory};
  std::optional<Instant> adopted_at;  // Nothing if this daemon made it.
  // Whether it has clients, pins or kept events. Whoever adds one sets it; only a sweep clears it.
  bool in_use = true;
  Instant last_used;
  std::uint32_t last_kept_ring = 0;  // Where a sweep last found a kept event.
  // The header's words and the daemon's inbox, as the last tick saw them.
  std::uint32_t last_doorbell = 0;
  std::uint32_t last_activity = 0;
  std::uint32_t inbox_ticket = 0;
};

}  // namespace evring::daemon
