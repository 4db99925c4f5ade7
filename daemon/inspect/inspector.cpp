#include "daemon/inspect/inspector.hpp"

#include <map>
#include <set>

namespace evring::daemon {
namespace {

// The client that is the producer of the member's life, or kNoClient.
std::uint32_t client_of(const ChannelView::Member& member, const HostedArena& arena) {
  std::uint32_t found = shm::kNoClient;
  if (member.life && member.life->arena == arena.memory->id() &&
      member.life->ring < arena.leases.rings() &&
      shm::base_of(*arena.ring(member.life->ring)) == member.life->base) {
    arena.ring(member.life->ring).producers().for_each([&](std::uint32_t client) {
      found = client < arena.clients.end() ? client : found;
    });
  }
  return found;
}

// A writer waits for whoever keeps a slot, and anybody else for the writers.
void blame_members(WaitView& view, HostedArena& arena, std::uint32_t waiter, Instant now) {
  const std::vector<ChannelView::Member>& members = view.event.channel.value().members;
  const bool is_full = std::ranges::any_of(members, [&](const ChannelView::Member& each) {
    return each.side == shm::kWriters && each.is_waiting && client_of(each, arena) == waiter;
  });
  view.role = is_full ? Role::kKeepsSlot : Role::kWriter;
  for (const ChannelView::Member& member : members) {
    if (is_full ? !member.keeps_a_slot : member.side != shm::kWriters) {
      continue;
    }
    const std::uint32_t client = client_of(member, arena);
    if (view.owed_by.size() == WaitView::kMaxOwedBy) {
      ++view.owed_by_others;
    } else if (client != shm::kNoClient) {
      view.owed_by.push_back(view_of(arena, client, now));
    } else if (!member.life) {
      view.owed_by.push_back({.process = member.process, .is_alive = true});
    }
  }
}

// Nothing if the wait has just ended, and its event with it.
std::optional<WaitView> view_of(const WaitInProgress& wait, Blame& blame, Instant now) {
  WaitView view{.kind = wait.kind,
                .waiter = wait.caller != nullptr ? ClientView{.process = *wait.caller}
                                                 : view_of(*wait.arena, wait.client, now),
                .waited = now - wait.since,
                .is_one_of_several = wait.is_one_of_several};
  if (wait.kind == WaitKind::kName) {
    view.event.name = *wait.name;
    return view;
  }
  const std::optional<Pin> event = Pin::exactly(*wait.arena, wait.ring, wait.base);
  if (!event) {
    return std::nullopt;
  }
  view.event = view_of(*event);
  view.sequence = wait.position - wait.base;
  if (wait.break_at != base::kNever) {
    view.breaks_in = std::max(wait.break_at, now) - now;
  }
  if (const std::optional<shm::Origin>& origin = view.event.origin) {
    view.role = origin->is_producer ? Role::kProducer : Role::kHolder;
    view.owed_by.push_back({.process = origin->process, .is_alive = true});
    return view;
  }
  if (view.event.channel) {
    blame_members(view, *wait.arena, wait.client, now);
    return view;
  }
  const auto [role, clients] = blame.of(wait);
  view.role = role;
  for (const std::uint32_t client :
       std::span(clients).first(std::min(clients.size(), WaitView::kMaxOwedBy))) {
    view.owed_by.push_back(view_of(*wait.arena, client, now));
  }
  view.owed_by_others = clients.size() - view.owed_by.size();
  return view;
}

// The unbroken events that these clients produce, owe a record on or wait for, and those on which
// they are guessed to owe one.
std::vector<Pin> events_tied_to(HostedArena& arena, const std::set<std::uint32_t>& clients,
                                std::span<const WaitInProgress> waits) {
  std::map<std::uint32_t, Pin> events;
  const auto add = [&](std::uint32_t ring, std::uint64_t base) {
    if (const auto event = Pin::exactly(arena, ring, base); event && !event->is_broken()) {
      events.emplace(ring, *event);
    }
  };
  const auto is_chosen = [&](std::uint32_t client) { return clients.contains(client); };

  // A ring's base is read before its producers. Otherwise, if the ring were reused in between, an
  // unrelated event would be broken.
  for (std::uint32_t index = 0; index < arena.leases.rings(); ++index) {
    const shm::RingRef ring = arena.ring(index);
    const std::uint64_t base = shm::base_of(*ring);
    bool is_produced = false;
    ring.producers().for_each([&](auto client) { is_produced = is_produced || is_chosen(client); });
    if (is_produced) {
      add(index, base);
    }
  }
  for_each_owing_ledger(arena,
                        [&](std::uint32_t client, std::uint32_t ring, const shm::Ledger& ledger) {
                          const std::uint64_t base = shm::base_of(*arena.ring(ring));
                          if (is_chosen(client) && shm::owes(*arena.ring(ring), base, ledger)) {
                            add(ring, base);
                          }
                        });
  Blame blame(waits);
  std::set<std::uint32_t> guessed;  // The guess is the same for all of a ring's waits.
  for (const WaitInProgress& wait : waits) {
    if (wait.arena == &arena &&
        (is_chosen(wait.client) || (wait.is_ahead() && guessed.insert(wait.ring).second &&
                                    std::ranges::any_of(blame.of(wait).clients, is_chosen)))) {
      add(wait.ring, wait.base);
    }
  }

  std::vector<Pin> pins;
  pins.reserve(events.size());
  for (const auto& [ring, event] : events) {
    pins.push_back(event);
  }
  return pins;
}

}  // namespace

std::vector<WaitInProgress> Inspector::waits_in_progress() {
  std::vector<WaitInProgress> waits = waits_of(calls_);
  for (HostedArena& arena : arenas_) {
    collect_waits(arena, environment_.now(), waits);
  }
  return waits;
}

Page<WaitView> Inspector::list_waits(Cursor from, std::size_t count) {
  arenas_.require_recovered();
  std::vector<WaitInProgress> all = waits_in_progress();
  Blame blame(all);
  const Page<WaitInProgress> waits = page_of(std::move(all), from, count);
  const Instant now = environment_.now();
  Page<WaitView> page{{}, waits.next};
  for (const WaitInProgress& wait : waits.items) {
    if (std::optional<WaitView> view = view_of(wait, blame, now)) {
      page.items.push_back(std::move(*view));
    }
  }
  return page;
}

Page<ClientView> Inspector::list_clients(Cursor from, std::size_t count) {
  arenas_.require_recovered();
  const Instant now = environment_.now();
  Page<ClientView> page = page_of(live_clients(arenas_, now), from, count);
  for (HostedArena& arena : arenas_) {
    std::vector<ClientView::Activity> counts;
    for (ClientView& client : page.items) {
      if (client.place.arena == arena.memory->id()) {
        if (counts.empty()) {
          counts = count_activity(arena, now);
        }
        client.activity = counts[client.place.index];
      }
    }
  }
  return page;
}

AbortResult Inspector::abort_clients(std::span<const std::string> ids_or_pids,
                                     const shm::Report& report) {
  if (ids_or_pids.empty()) {
    base::fail(base::Code::kInvalidArgument, "the request names no client");
  }
  arenas_.require_recovered();
  const std::vector<ClientView> clients = live_clients(arenas_, environment_.now());
  std::map<shm::ArenaId, std::set<std::uint32_t>> chosen;
  std::vector<ClientView> incomplete;
  for (const std::string& id_or_pid : std::set(ids_or_pids.begin(), ids_or_pids.end())) {
    for (const ClientView& client : find_process(clients, id_or_pid, environment_.domain)) {
      const auto slot = static_cast<std::uint32_t>(client.place.index);
      if (chosen[client.place.arena].insert(slot).second && client.unshown_waits != 0) {
        incomplete.push_back(client);
      }
    }
  }

  const std::vector<WaitInProgress> waits = waits_in_progress();
  std::vector<Pin> events;
  for (const auto& [arena, slots] : chosen) {
    const std::vector<Pin> tied = events_tied_to(arenas_.require(arena), slots, waits);
    events.insert(events.end(), tied.begin(), tied.end());
  }
  std::vector<EventView> listed = break_events(events, report, breaker_, AbortResult::kMaxListed);
  const std::size_t others = events.size() - listed.size();
  return {std::move(listed), others, std::move(incomplete)};
}

}  // namespace evring::daemon
