#include "daemon/arena/arenas.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

using base::Code;
using base::fail;
using shm::Resource;

// A client uses its leased rings in rotation, and more than this would not stay in its CPU's
// caches.
constexpr std::uint32_t kMaxBlocksPerLease = 16;
// How much larger than the limits allow an adopted arena's mapping may be. It may have been made
// under higher limits, but even its untouched pages use up the daemon's address space.
constexpr std::uint64_t kSpareAddressBytes = std::uint64_t{16} << 30;

// Roughly the most that one arena of these limits takes: a ring and its share of each table.
constexpr std::uint64_t full_arena_bytes(const Limits& limits) noexcept {
  const std::uint64_t per_event = 4096 + limits.clients_per_domain / 4;
  return limits.events_per_domain * per_event + std::uint64_t{limits.clients_per_domain} * 32'768 +
         shm::Capacity{}.losses * sizeof(shm::LogEntry) + (1U << 20);
}

}  // namespace

std::uint32_t entries_allowed(const Limits& limits, Resource resource) {
  const auto rings =
      static_cast<std::uint32_t>(shm::round_up(limits.events_per_domain, shm::kBlockSize));
  const std::uint32_t spare = limits.clients_per_domain * shm::kBlockSize;
  return std::array{rings, 2 * rings + spare, rings + 3 * spare}.at(
      static_cast<std::size_t>(resource));
}

HostedArena& Arenas::primary() {
  // A new client could not use an arena whose header a client has overwritten.
  for (HostedArena& arena : arenas_) {
    if (arena.memory->has_intact_header()) {
      return arena;
    }
  }
  require_recovered();
  require_room();
  shm::Arena arena = shm::Arena::create({.events = environment_.limits.events_per_domain,
                                         .clients = environment_.limits.clients_per_domain});
  const ArenaUsage usage(arena);
  return insert(std::move(arena), usage);
}

HostedArena* Arenas::find(const shm::ArenaId& id) noexcept {
  const auto found = std::ranges::find_if(
      arenas_, [&](const HostedArena& arena) { return arena.memory->id() == id; });
  return found != arenas_.end() ? &*found : nullptr;
}

bool Arenas::contains(const shm::Arena* memory) const noexcept {
  return std::ranges::any_of(arenas_,
                             [&](const auto& each) { return each.memory.get() == memory; });
}

HostedArena& Arenas::require(const shm::ArenaId& id) {
  if (HostedArena* arena = find(id)) {
    return *arena;
  }
  if (std::ranges::find(awaited_, id) != awaited_.end()) {
    fail(Code::kUnavailable, "the daemon has restarted, and nobody has handed arena ",
         shm::to_text(id), " back yet: the processes that had it are stopped or gone");
  }
  fail(Code::kWrongDomain, "domain ", environment_.domain, " has no arena ", shm::to_text(id),
       ": the handle is from another user, another daemon or machine, or one that has ended");
}

void Arenas::require_recovered() const {
  if (!awaited_.empty() && environment_.now() < environment_.recovery_ends) {
    fail(Code::kUnavailable, "the daemon has just restarted and is collecting its arenas; retry");
  }
}

void Arenas::require_room() const {
  if (arenas_.size() == kMax) {
    fail(Code::kQuotaExceeded, "the domain has its limit of ", kMax, " arenas");
  }
}

HostedArena& Arenas::adopt(shm::Arena arena) {
  // A client can forge an arena, and reading a hole allocates it. So nothing beyond the header is
  // read until the arena is known to be about what the daemon itself could have granted.
  const Limits& limits = environment_.limits;
  require_room();
  const ArenaUsage usage(arena);
  std::uint64_t bytes = usage.bytes;
  for (const HostedArena& each : arenas_) {
    bytes += each.leases.memory_bytes();
  }
  const std::uint64_t allowed = 2 * full_arena_bytes(limits);
  if (bytes > allowed || arena.mapped_bytes() > allowed + kSpareAddressBytes ||
      arena.geometry().clients.count >
          std::max(2 * limits.clients_per_domain, Limits{}.clients_per_domain)) {
    fail(Code::kQuotaExceeded,
         "the arena is far larger than limits.events_per_domain and "
         "limits.clients_per_domain allow; raise them again");
  }
  HostedArena& hosted = insert(std::move(arena), usage);
  hosted.adopted_at = environment_.now();
  std::erase(awaited_, hosted.memory->id());
  return hosted;
}

HostedArena& Arenas::insert(shm::Arena arena, const ArenaUsage& usage) {
  const std::int64_t created_at = arena.geometry().created_at;
  const auto younger = std::ranges::find_if(arenas_, [&](const HostedArena& other) {
    return other.memory->geometry().created_at > created_at;
  });
  std::list<HostedArena> added;
  HostedArena& hosted = added.emplace_back(std::move(arena), usage, environment_);
  environment_.store.remember(environment_.domain, *hosted.memory);
  arenas_.splice(younger, added);
  return hosted;
}

void Arenas::drop(HostedArena& arena) {
  environment_.store.forget(environment_.domain, arena.memory->id());
  // Closing is not enough: any process can have kept the descriptor, and the pages would stay
  // charged to the daemon.
  arena.memory->discard();
  arenas_.remove_if([&](const HostedArena& each) { return &each == &arena; });
}

std::vector<std::uint32_t> Arenas::lease(HostedArena& arena, Resource resource,
                                         std::uint32_t lessee, std::uint32_t wanted) {
  // The arena's header is not asked, since a client may have forged it.
  std::uint32_t may_add = entries_allowed(environment_.limits, resource) / shm::kBlockSize;
  for (const HostedArena& each : arenas_) {
    may_add -= std::min(may_add, each.leases.blocks(resource));
  }
  return arena.leases.grant(resource, lessee, std::clamp(wanted, 1U, kMaxBlocksPerLease), may_add);
}

}  // namespace evring::daemon
