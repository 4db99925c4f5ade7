#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "daemon/arena/domain_environment.hpp"
#include "daemon/arena/hosted_arena.hpp"

namespace evring::daemon {

// How many rings, ledgers or waiters a domain may have: as many as a new arena has.
std::uint32_t entries_allowed(const Limits& limits, shm::Resource resource);

// A domain's arenas, oldest first. There is usually one. A second appears if, after a restart of
// the daemon, a new client attaches before any old client has handed the old arena back.
class Arenas {
 public:
  static constexpr std::size_t kMax = 8;

  explicit Arenas(const DomainEnvironment& environment) : environment_(environment) {}

  // The arena that new clients attach to and the daemon creates events in. Made on first use.
  HostedArena& primary();

  HostedArena* find(const shm::ArenaId& id) noexcept;

  [[nodiscard]] bool contains(const shm::Arena* memory) const noexcept;

  // Throws kUnavailable if the arena may yet be handed back, and kWrongDomain otherwise.
  HostedArena& require(const shm::ArenaId& id);

  // Throws kUnavailable just after a restart, while arenas are still expected back. Call it before
  // answering that a name does not exist, since the name may be in one of those.
  void require_recovered() const;

  // Takes in an arena that a client or systemd has kept. Throws if it is beyond the limits.
  HostedArena& adopt(shm::Arena arena);

  // Frees an arena, which must have no client.
  void drop(HostedArena& arena);

  // Leases::grant(), within the limits that all of the domain's arenas share.
  std::vector<std::uint32_t> lease(HostedArena& arena, shm::Resource resource, std::uint32_t lessee,
                                   std::uint32_t wanted);

  [[nodiscard]] auto begin() noexcept { return arenas_.begin(); }
  [[nodiscard]] auto end() noexcept { return arenas_.end(); }
  [[nodiscard]] std::size_t size() const noexcept { return arenas_.size(); }

 private:
  void require_room() const;
  HostedArena& insert(shm::Arena arena, const ArenaUsage& usage);

  const DomainEnvironment& environment_;
  std::list<HostedArena> arenas_;
  std::vector<shm::ArenaId> awaited_ = environment_.awaited;
};

}  // namespace evring::daemon
