#include "daemon/failure/breaker.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "shm/ring.hpp"

namespace evring::daemon {
namespace {

// A break that has come from another host may name the group already.
std::string reason_for_group(const std::string& group, const std::string& reason) {
  const std::string prefix = base::concat("its group \"", group, "\" broke: ");
  return reason.starts_with(prefix) ? reason : prefix + reason;
}

constexpr auto kLongestPoll = std::chrono::milliseconds(100);
// How long a break waits for the report of the client that asked for it first.
constexpr auto kReportPatience = std::chrono::milliseconds(100);

bool is_released(const Pin& event) noexcept { return event.ring()->phase.load() == shm::kReleased; }

}  // namespace

void Breaker::schedule_break(const Pin& event, const shm::Report& report) {
  if (!is_released(event)) {
    shm::request_break_as_daemon(event.ring(), report);
    scheduled_.emplace(event.key(), event);
  }
}

void Breaker::examine(const Pin& event, bool awaits_report) {
  const shm::RingRef& ring = event.ring();
  if (is_released(event)) {
    return;
  }
  const bool is_orphan = ring->departure.load() != 0 && ring.producers().empty();
  if (ring->departure.load() != 0) {
    shm::copy_leaver_to_notes(ring);
  }
  if (ring->cause.load() == 0) {
    if (is_orphan) {
      orphans_.insert_or_assign(event.key(),
                                Orphan{event, shm::last_claimed(*ring), environment_.now()});
    }
  } else if (is_orphan) {
    schedule_break(event, shm::departure_report(ring));
  } else if (!awaits_report || shm::has_report(*ring)) {
    scheduled_.emplace(event.key(), event);
  } else {
    unreported_.emplace(event.key(), Unreported{event, environment_.now() + kReportPatience});
  }
}

void Breaker::examine_flagged(HostedArena& arena, std::uint64_t regions) {
  constexpr auto kRings = shm::Resource::kRings;
  regions |= arena.memory->header().flagged_regions.exchange(0);
  arena.memory->for_each_block_in(regions, arena.leases.blocks(kRings), [&](std::uint32_t block) {
    shm::Word64& attention = arena.memory->block(kRings, block).attention;
    for (std::uint64_t rings = attention.load() != 0 ? attention.exchange(0) : 0; rings != 0;
         rings &= rings - 1) {
      const std::uint32_t ring = block * shm::kBlockSize + std::countr_zero(rings);
      arena.buffers.drop_if_unheld(ring);
      if (const auto event = Pin::current(arena, ring)) {
        arena.groups.note(event->ring());
        examine(*event);
      }
    }
  });
}

void Breaker::break_scheduled() {
  schedule_groups();
  for (const auto& [key, event] : scheduled_) {
    shm::mark_broken(*event.ring(), event.base());
    event.arena().losses.note_if_lost(event.ring(), event.base());
  }
  shut_gates_of_holders();
  for (const auto& [key, event] : scheduled_) {
    release(event);
  }
  for (const auto& [key, event] : scheduled_) {
    const shm::Report report = shm::report_of(event.ring());
    ++counts_[report.cause];
    if (report.cause != base::Code::kProducerClosed) {
      log_.write(Severity::kInfo,
                 base::concat(shm::describe(event.ring()), " broke with ",
                              base::name_of(report.cause), ": ", shm::describe(report)));
    }
  }
  scheduled_.clear();
}

void Breaker::schedule_groups() {
  if (std::ranges::none_of(scheduled_,
                           [](const auto& each) { return each.second.ring()->group != 0; })) {
    return;
  }
  for (HostedArena& arena : arenas_) {
    examine_flagged(arena);
  }
  std::unordered_set<std::uint64_t> hashes;
  std::map<std::string, shm::Report> reports;
  for (const auto& [key, event] : scheduled_) {
    if (const std::uint64_t hash = event.ring()->group.load(); hash != 0) {
      shm::Report report = shm::report_of(event.ring());
      const std::string group = shm::labels_of(event.ring()).group;
      // A daemon that died halfway may have left a member without its report, so the report of a
      // member that has one is preferred.
      if (report.cause != base::Code::kProducerClosed &&
          (shm::has_report(*event.ring()) || !reports.contains(group))) {
        report.reason = reason_for_group(group, report.reason);
        hashes.insert(hash);
        reports.insert_or_assign(group, std::move(report));
      }
    }
  }
  for (HostedArena& arena : arenas_) {
    if (!hashes.empty() && !arena.memory->do_all_leave_hints()) {
      for (std::uint32_t index = 0; index < arena.leases.rings(); ++index) {
        if (hashes.contains(arena.ring(index)->group.load())) {
          arena.groups.note(arena.ring(index));
        }
      }
    }
    for (const std::uint64_t hash : hashes) {
      schedule_members(arena, hash, reports);
    }
  }
}

void Breaker::schedule_members(HostedArena& arena, std::uint64_t hash,
                               const std::map<std::string, shm::Report>& reports) {
  for (const std::uint32_t index : arena.groups.rings_of(hash)) {
    const auto member = Pin::current(arena, index);
    if (!member || member->ring()->group.load() != hash) {
      // If a new event of a group is being made there, its creator will flag the ring again.
      arena.groups.forget(index);
    } else if (const auto report = reports.find(shm::labels_of(member->ring()).group);
               report != reports.end()) {
      schedule_break(*member, report->second);
      arena.groups.forget(index);
    }
  }
}

void Breaker::shut_gates_of_holders() {
  std::unordered_set<shm::Client*> holders;
  for (const auto& entry : scheduled_) {
    const HostedArena& arena = entry.second.arena();
    entry.second.ring().holders().for_each([&](std::uint32_t client) {
      if (client < arena.clients.end()) {
        holders.insert(&arena.memory->client(client));
      }
    });
  }
  for (shm::Client* holder : holders) {
    shm::shut_gates(*holder);
  }
}

void Breaker::release(const Pin& event) {
  const std::uint32_t holds = event.ring()->daemon_holds.fetch_and(~shm::kKept);
  const shm::SlotSet landed = shm::release_waiters(event.ring());
  if ((holds & shm::kKept) != 0) {
    broken_events_.remember(event);
  }
  if ((holds & shm::kRetired) != 0) {
    event.arena().retired.add(event.ring(), event.base(), landed, environment_.now());
  }
}

Instant Breaker::poll(Instant now) {
  Instant next = std::min(poll_unreported(now), poll_orphans(now));
  break_scheduled();
  for (HostedArena& arena : arenas_) {
    next = std::min(next, arena.retired.poll(now, arena.in_use));
  }
  return next;
}

Instant Breaker::poll_unreported(Instant now) {
  Instant next = base::kNever;
  std::erase_if(unreported_, [&](const auto& entry) {
    const auto& [event, until] = entry.second;
    if (now < until && !shm::has_report(*event.ring())) {
      next = std::min(next, until);
      return false;
    }
    if (!is_released(event)) {
      scheduled_.emplace(event.key(), event);
    }
    return true;
  });
  return next;
}

Instant Breaker::poll_orphans(Instant now) {
  Instant next = base::kNever;
  std::erase_if(orphans_, [&](const auto& entry) {
    const auto& [event, last, since] = entry.second;
    if (event.is_broken() || !event.ring().producers().empty()) {
      return true;
    }
    if (shm::count_unfinished(*event.ring(), event.base(), last) == 0) {
      schedule_break(event, shm::departure_report(event.ring()));
      return true;
    }
    next = std::min(next, next_poll(since, now, kLongestPoll));
    return false;
  });
  return next;
}

}  // namespace evring::daemon
