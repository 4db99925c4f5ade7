#include "daemon/runtime/domain.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/text.hpp"
#include "daemon/failure/deadlines.hpp"
#include "daemon/failure/reaper.hpp"
#include "shm/ring.hpp"
#include "shm/tenancy.hpp"
#include "shm/waiter.hpp"

namespace evring::daemon {
namespace {

using base::Code;
using base::fail;
using shm::Resource;

// How long after any work the next sweep comes.
constexpr auto kSweepDelay = std::chrono::seconds(1);
// How long an unused arena is kept for the handles that may still be on their way. It is also
// the time between the sweeps of a quiet domain, which catch a wake-up whose sender was stopped.
constexpr auto kArenaLinger = std::chrono::seconds(30);

bool is_same_file(int a, int b) noexcept {
  struct stat first{};
  struct stat second{};
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool is_in_use(HostedArena& arena) noexcept {
  if (arena.clients.occupied() != 0 || !arena.pins.empty()) {
    return true;
  }
  // The search starts where it last succeeded, so that an idle daemon scans nothing.
  for (std::uint32_t seen = 0; seen < arena.leases.rings(); ++seen) {
    arena.last_kept_ring %= arena.leases.rings();
    if ((arena.ring(arena.last_kept_ring)->daemon_holds.load() & shm::kKept) != 0) {
      return true;
    }
    ++arena.last_kept_ring;
  }
  return false;
}

}  // namespace

Domain::Domain(DomainEnvironment environment)
    : environment_(std::move(environment)), log_("domain " + environment_.domain + ": ") {}

Instant Domain::tick() {
  const Instant now = environment_.now();
  if (now >= next_sweep_) {
    sweep(now);
  } else {
    next_sweep_ = std::min(next_sweep_, now + kSweepDelay);
  }
  Instant next = next_sweep_;
  for (HostedArena& arena : arenas_) {
    const std::uint32_t doorbell = arena.memory->header().doorbell.load();
    if (std::exchange(arena.last_doorbell, doorbell) != doorbell) {
      breaker_.examine_flagged(arena);
    }
    next = std::min(next, enforce_deadlines(arena, now, breaker_));
  }
  reap_dead_clients();
  next = std::min(next, breaker_.poll(now));
  next = std::min(next, events_.poll(now));
  return std::min(next, traces_.poll(now));
}

void Domain::reap_dead_clients() {
  std::vector<std::pair<HostedArena*, std::uint32_t>> dead;
  for (HostedArena& arena : arenas_) {
    for (const std::uint32_t client : arena.clients.dead()) {
      schedule_breaks_for_dead_client(arena, client, breaker_);
      dead.emplace_back(&arena, client);
    }
  }
  // The waiters are released before anything is reclaimed, which is slow: it reads every ring.
  breaker_.break_scheduled();
  for (const auto& [arena, client] : dead) {
    // The client may have closed an event as its producer since this tick began. That must be seen
    // before its slot is freed, since the error names the client from its slot.
    breaker_.examine_flagged(*arena, arena->memory->client(client).regions.load());
    reclaim(*arena, client, breaker_);
  }
}

// The periodic work: expires unused tickets, and drops the arenas that nobody needs.
void Domain::sweep(Instant now) {
  next_sweep_ = arenas_.size() != 0 ? now + kArenaLinger : base::kNever;
  for (auto next = arenas_.begin(); next != arenas_.end();) {
    HostedArena& arena = *next++;
    arena.clients.expire_tickets(now);
    breaker_.examine_flagged(arena, UINT64_MAX);
    arena.buffers.drop_all_unheld();
    if (arena.clients.has_tickets()) {
      next_sweep_ = now + kSweepDelay;
    }
    if (arena.in_use) {
      arena.last_used = now;
      arena.in_use = is_in_use(arena);
    }
    // The primary arena stays for late handles, unless a fresh one would bring back the log of
    // losses, or other domains may need its memory.
    const bool dispensable = &arena != &*arenas_.begin() || arena.losses.has_unlogged_loss() ||
                             environment_.memory.is_scarce() || !arena.memory->has_intact_header();
    if (!arena.in_use && dispensable && now - arena.last_used >= kArenaLinger) {
      arenas_.drop(arena);
    } else if (!arena.in_use && dispensable) {
      next_sweep_ = std::min(next_sweep_, arena.last_used + kArenaLinger);
    }
  }
}

void Domain::drop_idle_arenas() {
  for (auto next = arenas_.begin(); next != arenas_.end();) {
    if (HostedArena& arena = *next++; !is_in_use(arena)) {
      arenas_.drop(arena);
    }
  }
}

void Domain::forget_arenas_without_clients() {
  for (HostedArena& arena : arenas_) {
    if (arena.clients.occupied() == arena.clients.dead().size()) {
      environment_.store.forget(environment_.domain, arena.memory->id());
    }
  }
}

AttachResult Domain::attach(const std::optional<shm::ArenaId>& id, const LibraryVersion& library) {
  HostedArena& arena = id ? arenas_.require(*id) : arenas_.primary();
  shm::require_compatible(arena.memory->geometry(),
                          "libevring " + base::make_plain(library.version, 32),
                          library.layout_version, library.features);
  if ((library.features & shm::kLeavesHints) == 0) {
    arena.memory->header().all_leave_hints.store(0);
  }
  arena.in_use = true;
  return {arena.memory->id(),
          arena.clients.admit(environment_.now(), environment_.limits.clients_per_domain)};
}

std::vector<std::uint32_t> Domain::lease(const shm::ArenaId& id, std::uint32_t client,
                                         std::uint32_t resource, std::uint32_t blocks) {
  HostedArena& arena = arenas_.require(id);
  if (resource >= shm::kResources.size()) {
    fail(Code::kUnsupported, "evringd " EVRING_VERSION_TEXT " has no resource ", resource,
         " to lease; upgrade it");
  }
  if (!arena.clients.is_alive(client)) {
    fail(Code::kInvalidArgument, "client ", client, " is not attached to the arena");
  }
  return arenas_.lease(arena, static_cast<Resource>(resource), lessee_of(client), blocks);
}

HostedArena& Domain::adopt(base::UniqueFd fd) {
  // Checked first, since a client may have overwritten the header of an arena that is in use.
  for (HostedArena& arena : arenas_) {
    if (is_same_file(arena.memory->fd(), fd.get())) {
      return arena;
    }
  }
  shm::Arena mapped(std::move(fd));
  if (arenas_.find(mapped.id()) != nullptr) {
    fail(Code::kAlreadyExists, "another arena has the id ", shm::to_text(mapped.id()));
  }
  HostedArena& arena = arenas_.adopt(std::move(mapped));
  recover(arena);
  log_.write(Severity::kInfo, base::concat("adopted arena ", shm::to_text(arena.memory->id()),
                                           " with ", arena.clients.occupied(), " clients"));
  return arena;
}

// Rebuilds what the last daemon had in its own memory, and finishes what it had begun.
void Domain::recover(HostedArena& arena) {
  shm::switch_journal_off(*arena.memory);
  for (std::uint32_t index = 0; index < arena.leases.rings(); ++index) {
    const shm::RingRef ring = arena.ring(index);
    arena.losses.recover(*ring);
    arena.groups.note(ring);
    const std::uint32_t holds = ring->daemon_holds.load();
    if (holds == 0 && ring->cause.load() == 0 && ring->departure.load() == 0 &&
        (ring->notes.load() & shm::kHasName) == 0) {
      continue;
    }
    // Letting go of this pin also clears one that the last daemon left.
    const auto event = Pin::current(arena, index);
    if (!event) {
      continue;
    }
    if (ring->phase.load() == shm::kReleased && holds != 0) {
      breaker_.release(*event);
    } else if ((holds & shm::kPinned) != 0) {
      shm::wake(ring, shm::kSleeping | shm::kWatched);  // RecordEvent may have died before it.
    }
    breaker_.examine(*event);
    events_.names().recover(*event);
  }
  // The next tick does the scheduled breaks, after looking for dead clients, so that the errors
  // name the right culprit.
  schedule_break_for_dead_daemon(arena, breaker_);
  arena.leases.take_back(shm::kDaemonLessee);
  shm::announce_break_at(arena.memory->header(), environment_.now());
}

void Domain::correct_pid(HostedArena& arena, std::uint32_t client, pid_t pid) {
  if (pid > 0 && client < arena.clients.end()) {
    arena.memory->client(client).identity.pid.store(pid);
  }
}

DomainStatus Domain::status() {
  DomainStatus status;
  status.waits = static_cast<std::uint32_t>(events_.open_calls());
  for (HostedArena& arena : arenas_) {
    ++status.arenas;
    status.clients += arena.clients.occupied();
    status.recorders += arena.leases.entries_in_use(Resource::kLedgers);
    status.wait_entries += arena.leases.entries_in_use(Resource::kWaiters);
    status.buffers += arena.buffers.usage();
    status.retired_rings += arena.retired.size();
    status.memory_bytes += arena.leases.memory_bytes();
    for (std::uint32_t index = 0; index < arena.leases.rings(); ++index) {
      const shm::Block& block = arena.memory->block(Resource::kRings, index / shm::kBlockSize);
      status.leased_rings += block.lessee.load() != shm::kNoLessee ? 1 : 0;
      const RingSummary event = summary_of(arena.ring(index));
      status.events += event.is_in_use ? 1 : 0;
      status.names += event.is_named ? 1 : 0;
      status.pending_records += event.pending;
    }
  }
  return status;
}

bool Domain::is_idle() {
  return events_.open_calls() == 0 && traces_.empty() &&
         std::ranges::none_of(arenas_, &HostedArena::in_use);
}

}  // namespace evring::daemon
