#include "daemon/inspect/client_listing.hpp"

#include <linux/futex.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/text.hpp"
#include "daemon/inspect/blame.hpp"

namespace evring::daemon {
namespace {

// The slot's number, and a tag that the slot's next client is most unlikely to share. All of it
// comes from the arena, so it stays the same across a restart of the daemon.
std::string client_id(const shm::Arena& arena, std::uint32_t client) {
  const std::uint64_t seed = arena.id()[0] ^ arena.client(client).attached_at.load();
  const auto tag = static_cast<std::uint16_t>(seed * 0x9E37'79B9'7F4A'7C15 >> 48);
  return base::concat("c", client, "-", base::to_hex(std::as_bytes(std::span(&tag, 1))));
}

bool is_same_process(const ClientView& a, const ClientView& b) noexcept {
  return &a == &b || (a.pid_namespace != 0 && a.pid_namespace == b.pid_namespace &&
                      a.keeper_thread == b.keeper_thread);
}

}  // namespace

ClientView view_of(const HostedArena& arena, std::uint32_t client, Instant now) {
  const shm::Client& slot = arena.memory->client(client);
  return {.place = {arena.memory->id(), client},
          .id = client_id(*arena.memory, client),
          .process = shm::load(slot.identity),
          .is_alive = arena.clients.is_alive(client),
          .age = now - std::clamp(base::from_ns(slot.attached_at.load()), Instant(), now),
          .pid_namespace = slot.pid_namespace.load(),
          .keeper_thread = static_cast<std::int32_t>(slot.life.load() & FUTEX_TID_MASK),
          .unshown_waits = slot.unshown_waits.load()};
}

std::vector<ClientView> live_clients(Arenas& arenas, Instant now) {
  std::vector<ClientView> clients;
  for (const HostedArena& arena : arenas) {
    for (std::uint32_t client = 0; client < arena.clients.end(); ++client) {
      if (arena.clients.is_alive(client)) {
        clients.push_back(view_of(arena, client, now));
      }
    }
  }
  return clients;
}

std::vector<ClientView> find_process(std::span<const ClientView> clients,
                                     const std::string& id_or_pid, const std::string& domain) {
  const ClientView* found = nullptr;
  for (const ClientView& client : clients) {
    if (client.id != id_or_pid && std::to_string(client.process.pid) != id_or_pid) {
      continue;
    }
    if (found != nullptr && !is_same_process(*found, client)) {
      base::fail(base::Code::kInvalidArgument, "pid ", client.process.pid,
                 " is more than one client (", found->id, ", ", client.id, "); name it by its id");
    }
    found = &client;
  }
  if (found == nullptr) {
    base::fail(base::Code::kNotFound, "no client of domain ", domain, " has the id or pid \"",
               base::make_plain(id_or_pid, 32), "\"");
  }
  std::vector<ClientView> process;
  std::ranges::copy_if(clients, std::back_inserter(process),
                       [&](const ClientView& client) { return is_same_process(*found, client); });
  return process;
}

std::vector<ClientView::Activity> count_activity(HostedArena& arena, Instant now) {
  // The extra entry takes the counts of stray bits, which stand for no admitted client.
  const std::uint32_t end = arena.clients.end();
  std::vector<ClientView::Activity> counts(end + 1);
  for (std::uint32_t index = 0; index < arena.leases.rings(); ++index) {
    const shm::RingRef ring = arena.ring(index);
    ring.holders().for_each([&](auto client) { ++counts[std::min(client, end)].held_events; });
    ring.producers().for_each(
        [&](auto client) { ++counts[std::min(client, end)].produced_events; });
  }

  std::set<std::pair<std::uint32_t, std::uint32_t>> owed;
  for_each_owing_ledger(arena, [&](std::uint32_t client, std::uint32_t ring, const shm::Ledger&) {
    counts[client].owed_events += owed.emplace(client, ring).second ? 1 : 0;
  });
  std::vector<WaitInProgress> waits;
  collect_waits(arena, now, waits);
  for (const WaitInProgress& wait : waits) {
    ++counts[wait.client].waits;
  }
  return counts;
}

}  // namespace evring::daemon
