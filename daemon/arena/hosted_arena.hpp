#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "daemon/arena/client_table.hpp"
#include "daemon/arena/domain_environment.hpp"
#include "daemon/arena/leases.hpp"
#include "daemon/arena/loss_log.hpp"
#include "shm/arena.hpp"
#include "shm/handle.hpp"

namespace evring::daemon {

// An arena and what the daemon knows about it that no client can change.
struct HostedArena {
  HostedArena(shm::Arena mapped, const ArenaUsage& usage, const DomainEnvironment& environment)
      : memory(std::make_shared<shm::Arena>(std::move(mapped))),
        leases(*memory, usage, environment.memory),
        losses(*memory, usage, leases),
        clients(*memory, environment.now()),
        last_used(environment.now()) {
    memory->header().has_gatekeeper.store(1);
  }

  [[nodiscard]] shm::RingRef ring(std::uint32_t index) const noexcept { return {*memory, index}; }

  // Calls `visit(client, index)` for each entry that a live client has leased.
  void for_each_leased(shm::Resource resource, const auto& visit) const {
    for (std::uint32_t block = 0; block < leases.blocks(resource); ++block) {
      const std::uint32_t client = memory->block(resource, block).lessee.load() - 1;
      if (clients.is_alive(client)) {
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
  std::unordered_multimap<std::uint32_t, std::uint32_t> rings_by_name_hash;
  std::vector<std::uint32_t> name_hash_by_ring;           // 0 for a ring that has no entry above.
  std::unordered_map<std::uint32_t, std::uint32_t> pins;  // How many Pins each ring has.
  std::set<std::uint32_t> retired;                        // Rings that a GPU may still write to.
  Instant last_retirement;
  // Whether it has clients, pins or kept events. Whoever adds one sets it; only a sweep clears it.
  bool in_use = true;
  Instant last_used;
  std::uint32_t last_kept_ring = 0;
  std::uint32_t last_doorbell = 0;
};

// What a ring carries, by a look that takes no Pin and so may be out of date at once. A Pin counts
// as use, and an arena that is polled for a display would never be replaced.
struct RingSummary {
  bool is_in_use = false;
  bool is_named = false;
  std::uint64_t pending = 0;
};
RingSummary summary_of(const shm::RingRef& ring) noexcept;

// The daemon's hold on a ring. While it lasts the ring carries the same event.
class Pin {
 public:
  // Nothing if `index`, which may come from the arena, is out of bounds or carries no event.
  static std::optional<Pin> current(HostedArena& arena, std::uint32_t index);

  // Nothing unless the ring still carries the event with this base.
  static std::optional<Pin> exactly(HostedArena& arena, std::uint32_t index, std::uint64_t base);

  // Nothing if the ring is occupied.
  static std::optional<Pin> new_event(HostedArena& arena, std::uint32_t index, std::uint64_t group);

  Pin(const Pin& other) : Pin(*other.arena_, other.ring_.index()) { base_ = other.base_; }
  Pin& operator=(Pin other) noexcept;
  ~Pin();

  [[nodiscard]] HostedArena& arena() const noexcept { return *arena_; }
  [[nodiscard]] const shm::RingRef& ring() const noexcept { return ring_; }
  [[nodiscard]] std::uint64_t base() const noexcept { return base_; }
  [[nodiscard]] shm::Handle handle() const noexcept;

  // The latest record, and how many up to it are pending.
  [[nodiscard]] std::uint64_t sequence() const noexcept;
  [[nodiscard]] std::uint64_t pending() const noexcept;

  [[nodiscard]] bool is_broken() const noexcept { return ring_->phase.load() != shm::kIntact; }
  [[nodiscard]] bool is_kept() const noexcept {
    return (ring_->daemon_holds.load() & shm::kKept) != 0;
  }
  // Whether the event is held, other than by Pins, or has a pending record.
  [[nodiscard]] bool is_in_use() const noexcept;

  // Orders events within a domain.
  using Key = std::tuple<const HostedArena*, std::uint32_t, std::uint64_t>;
  [[nodiscard]] Key key() const noexcept { return {arena_, ring_.index(), base_}; }

 private:
  Pin(HostedArena& arena, std::uint32_t index);

  HostedArena* arena_;
  shm::RingRef ring_;
  std::uint64_t base_ = 0;
};

}  // namespace evring::daemon
