// A domain's clients, as operators see and name them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "daemon/arena/arenas.hpp"
#include "daemon/inspect/wait_listing.hpp"
#include "shm/notes.hpp"

namespace evring::daemon {

// evring.v1.Client without Protobuf.
struct ClientView {
  struct Activity {
    std::uint64_t held_events = 0;
    std::uint64_t produced_events = 0;
    std::uint64_t owed_events = 0;
    std::uint64_t waits = 0;
  };

  Cursor place{};  // Its arena and its slot.
  std::string id{};
  shm::ProcessInfo process{};
  bool is_alive = false;
  base::Nanos age{};
  std::uint64_t pid_namespace = 0;
  std::int32_t keeper_thread = 0;
  std::uint32_t unshown_waits = 0;
  std::optional<Activity> activity{};
};

// `client` must be below arena.clients.end().
ClientView view_of(const HostedArena& arena, std::uint32_t client, Instant now);

std::vector<ClientView> live_clients(Arenas& arenas, Instant now);

// The process with this id or pid, as a client of each of its arenas. Throws unless exactly one
// process matches.
std::vector<ClientView> find_process(std::span<const ClientView> clients,
                                     const std::string& id_or_pid, const std::string& domain);

// Each client's activity, by its slot. It reads each leased ring and ledger once.
std::vector<ClientView::Activity> count_activity(HostedArena& arena, Instant now);

}  // namespace evring::daemon
