#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "daemon/arena/domain_environment.hpp"
#include "daemon/arena/hosted_arena.hpp"

namespace evring::daemon {

// A domain's arenas, oldest first. It has one, unless a newcomer got a fresh one after a restart
// before an old client handed the old one back.
class Arenas {
 public:
  static constexpr std::size_t kMax = 8;

  explicit Arenas(const DomainEnvironment& environment) : environment_(environment) {}

  // Where newcomers and the daemon create events. Made on first use.
  HostedArena& primary();

  HostedArena* find(const shm::ArenaId& id) noexcept;

  // Throws kUnavailable if the arena may yet be handed back, and kWrongDomain otherwise.
  HostedArena& require(const shm::ArenaId& id);

  // Throws kUnavailable while old clients are handing arenas back. Until then "there is no such
  // name" could be a lie.
  void require_recovered() const;
  [[nodiscard]] bool is_recovering() const;

  // Takes in an arena that a client or systemd has kept. Throws if it is beyond the limits.
  HostedArena& adopt(shm::Arena arena);

  // For an arena that has no client.
  void drop(HostedArena& arena);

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
