#include "daemon/events/events.hpp"

#include <unistd.h>

#include "base/linux.hpp"
#include "shm/host_record.hpp"
#include "shm/inbox.hpp"
#include "shm/ring.hpp"
#include "shm/tenancy.hpp"

namespace evring::daemon {
namespace {

using base::Code;
using base::fail;

// A page ends after this many rings, full or not, so that it takes milliseconds in any arena.
constexpr std::uint32_t kRingsPerPage = 32'768;

// A notifier that is stopped between clearing a ring's flags and posting hides all later changes,
// so whatever is awaited or watched gets a look this often.
constexpr auto kLongestSilence = std::chrono::seconds(1);

// The record that a request names: the one given, else the handle's, else 0.
std::uint64_t sequence_named(const Selector& selector, std::uint64_t given) noexcept {
  const auto* handle = std::get_if<shm::Handle>(&selector);
  return given != 0 || handle == nullptr ? given : handle->sequence;
}

// The record that a request means: the one that it names, else the latest.
std::uint64_t sequence_meant(const Selector& selector, const std::optional<Pin>& event,
                             std::uint64_t given) {
  if (given >= shm::kMaxPosition) {
    fail(Code::kInvalidArgument, "sequence ", given, " is beyond any that an event can reach");
  }
  const auto* handle = std::get_if<shm::Handle>(&selector);
  const std::uint64_t sequence = sequence_named(selector, given);
  if (event) {
    return sequence != 0 ? sequence : event->sequence();
  }
  if (sequence > (handle != nullptr && handle->made ? handle->sequence : 0)) {
    shm::fail_finished_fence(sequence);
  }
  return sequence;
}

bool has_completed(const std::optional<Pin>& event, std::uint64_t sequence) {
  if (!event || sequence == 0) {
    return true;
  }
  const shm::Outcome outcome = shm::outcome_of(*event->ring(), event->base() + sequence);
  if (outcome == shm::Outcome::kFailed) {
    throw shm::BrokenError(event->ring(), sequence);
  }
  return outcome == shm::Outcome::kCompleted;
}

void require_no_producer(const Pin& event) {
  event.ring().producers().for_each([&](std::uint32_t client) {
    if (!event.is_broken() && event.arena().clients.is_alive(client)) {
      fail(Code::kNotReady, shm::describe(event.ring()), " has a live producer, ",
           shm::describe(shm::load(event.ring().arena().client(client).identity)),
           ", and its waiters would take this record for that producer's; force it with --force, "
           "or \"force\": true");
    }
  });
}

}  // namespace

std::vector<EventView> break_events(std::span<const Pin> events, const shm::Report& report,
                                    Breaker& breaker, std::size_t listed) {
  std::vector<std::string> names;
  for (const Pin& event : events) {
    if (names.size() < listed) {
      names.push_back(shm::name_of(event.ring()));
    }
    breaker.schedule_break(event, report);
  }
  breaker.break_scheduled();
  std::vector<EventView> views;
  for (std::string& name : names) {
    views.push_back(view_of(events[views.size()]));
    views.back().name = std::move(name);
  }
  return views;
}

EventView Events::create(const std::string& name, const shm::Labels& labels) {
  shm::validate(labels);
  if (!name.empty()) {
    names_.validate(name);
    names_.require_free(name);
    arenas_.require_recovered();
  }
  const Pin event = new_event(shm::hash_group(labels.group));
  shm::write_labels(event.ring(), labels);
  // After all that can fail, so that nothing is left behind, but before anybody hears of the name.
  const auto keep = [&] { event.ring()->daemon_holds.fetch_or(shm::kKept); };
  if (name.empty()) {
    keep();
  } else {
    names_.bind(name, event, keep);
  }
  return view_of(event);
}

EventView Events::get(const Selector& selector) {
  if (const BrokenEvent* broken = find_broken(selector)) {
    return broken->event;
  }
  const std::optional<Pin> event = find(selector);
  return event ? view_of(*event)
               : EventView{.handle = std::get<shm::Handle>(selector), .finished = true};
}

Page<EventView> Events::list(Cursor from, std::size_t count, const std::string& name_prefix) {
  arenas_.require_recovered();
  Page<EventView> page;
  auto arena = arenas_.begin();
  while (from.arena != shm::ArenaId{} && arena != arenas_.end() &&
         arena->memory->id() != from.arena) {
    ++arena;
  }
  for (std::uint32_t seen = 0; arena != arenas_.end(); ++arena, from.index = 0) {
    for (std::uint64_t index = from.index; index < arena->leases.rings(); ++index) {
      const shm::RingRef ring = arena->ring(static_cast<std::uint32_t>(index));
      const bool is_wanted = summary_of(ring).is_in_use &&
                             (ring->flags.load() & shm::kIsHidden) == 0 &&
                             (name_prefix.empty() || shm::name_of(ring).starts_with(name_prefix));
      if (++seen > kRingsPerPage || (is_wanted && page.items.size() == count)) {
        page.next = {arena->memory->id(), index};
        return page;
      }
      if (const auto event = is_wanted ? Pin::current(*arena, ring.index()) : std::nullopt) {
        page.items.push_back(view_of(*event));
      }
    }
  }
  return page;
}

void Events::remove(const Selector& selector) {
  if (const auto* name = std::get_if<std::string>(&selector);
      name != nullptr && breaker_.broken_events().erase(*name)) {
    return;
  }
  if (const std::optional<Pin> event = find(selector)) {
    if ((event->ring()->flags.load() & shm::kIsMirror) != 0) {
      base::fail(base::Code::kInvalidArgument, shm::describe(event->ring()),
                 " is on another host, and can be deleted only there");
    }
    event->ring()->daemon_holds.fetch_and(~shm::kKept);
    Names::unbind(*event);
    watches_.note_change(event->arena(), event->ring().index());
    if (!event->is_in_use()) {
      calls_.event_deleted(*event);
    }
  }
}

std::uint64_t Events::record(const Selector& selector, std::uint64_t expected, bool force) {
  const Pin event = require_live(selector);
  shm::require_recordable(event.ring());
  if (!force) {
    require_no_producer(event);
  }
  const shm::RingRef& ring = event.ring();
  shm::Ledger& ledger = ring.arena().header().daemon_ledger;
  shm::assign(ledger, ring.index());
  const auto journal = [&](std::uint64_t position) {
    shm::write_journal(ring.arena(), {.time = base::to_ns(environment_.now()),
                                      .base = event.base(),
                                      .position = position,
                                      .ring = ring.index(),
                                      .step = shm::JournalStep::kHostRecord,
                                      .client = shm::kNoClient,
                                      .pid = static_cast<std::uint32_t>(getpid()),
                                      .thread = base::thread_id()});
  };
  const std::uint64_t position = shm::begin_host_record(ring, event.base(), ledger, expected,
                                                        shm::JournalStep::kHostRecord, journal);
  shm::complete_host_record(ring, position, (ring->flags.load() & shm::kTimed) != 0);
  return position - event.base();
}

RecordState Events::query(const Selector& selector, std::uint64_t sequence) {
  if (const BrokenEvent* broken = find_broken(selector)) {
    broken->require_completed(sequence);
    return {sequence, true};
  }
  const std::optional<Pin> event = find(selector, sequence_named(selector, sequence));
  sequence = sequence_meant(selector, event, sequence);
  return {sequence, has_completed(event, sequence)};
}

EventView Events::abort(const Selector& selector, const shm::Report& report) {
  const Pin event = require_live(selector);
  return break_events({&event, 1}, report, breaker_, 1).front();
}

void Events::bind_name(const std::string& name, const shm::Handle& handle) {
  names_.validate(name);
  const Pin event = require_live(handle);
  arenas_.require_recovered();
  names_.bind(name, event);
}

void Events::wait(CallId call, const Selector& selector, std::uint64_t sequence,
                  base::Nanos timeout, Answer answer, const shm::ProcessInfo& caller) {
  if (const BrokenEvent* broken = find_broken(selector)) {
    broken->require_completed(sequence);
    answer.succeed({.sequence = sequence});
    return;
  }
  const std::optional<Pin> event = find(selector, sequence_named(selector, sequence));
  sequence = sequence_meant(selector, event, sequence);
  if (!event || has_completed(event, sequence)) {
    answer.succeed({.sequence = sequence});
    return;
  }
  require_room_to_wait();
  calls_.for_record(call, *event, sequence, timeout, std::move(answer), caller);
}

void Events::resolve_name(CallId call, const std::string& name, base::Nanos timeout, Answer answer,
                          const NameWaiter& waiter) {
  if (timeout <= base::Nanos(0) || names_.find(name)) {
    answer.succeed(require_live(name).handle());
    return;
  }
  names_.validate(name);
  arenas_.require_recovered();
  require_room_to_wait();
  calls_.for_name(call, name, timeout, std::move(answer), waiter);
}

void Events::watch(CallId call, const std::optional<Selector>& selector,
                   const std::string& name_prefix, WatchSink& sink) {
  require_room_to_wait();
  if (selector) {
    watches_.watch_one(call, require_live(*selector), sink);
  } else {
    watches_.watch_names(call, name_prefix, sink);
  }
}

Instant Events::poll(Instant now) {
  for (HostedArena& arena : arenas_) {
    next_full_look_ = read_news(arena) ? next_full_look_ : now;
  }
  if (now >= next_full_look_) {
    next_full_look_ = now + kLongestSilence;
    calls_.note_change_of_all();
    watches_.note_change_of_all();
  }
  const Instant next = std::min(calls_.poll(now), watches_.poll(now));
  return calls_.record_waits().empty() && watches_.size() == 0 ? next
                                                               : std::min(next, next_full_look_);
}

bool Events::read_news(HostedArena& arena) {
  const std::uint32_t activity = arena.memory->header().activity.load();
  const bool is_in_inbox = std::exchange(arena.last_activity, activity) == activity;
  const shm::Inbox* inbox = arena.memory->daemon_inbox();
  if (inbox != nullptr && !shm::read_inbox(*inbox, arena.inbox_ticket, [&](std::uint32_t ring) {
        if (ring < arena.leases.rings()) {
          calls_.note_change(arena.ring(ring));
          watches_.note_change(arena, ring);
        }
      })) {
    arena.inbox_ticket = inbox->next.load();
    return false;
  }
  return is_in_inbox;
}

std::optional<Pin> Events::find(const Selector& selector, std::uint64_t sequence) {
  if (const auto* name = std::get_if<std::string>(&selector)) {
    names_.validate(*name);
    std::optional<Pin> event = names_.find(*name);
    if (!event) {
      arenas_.require_recovered();
      throw no_such_name(*name);
    }
    return event;
  }
  const auto& handle = std::get<shm::Handle>(selector);
  HostedArena& arena = arenas_.require(handle.arena);
  shm::require_leased(handle, arena.leases.rings());
  std::optional<Pin> event = Pin::exactly(arena, handle.ring, handle.base);
  if (!event) {
    arena.losses.require_finished(arena.ring(handle.ring), handle.base, sequence);
  }
  return event;
}

const BrokenEvent* Events::find_broken(const Selector& selector) {
  const auto* name = std::get_if<std::string>(&selector);
  return name != nullptr ? breaker_.broken_events().find(*name) : nullptr;
}

Pin Events::require_live(const Selector& selector) {
  const std::optional<Pin> event = find(selector);
  if (!event) {
    shm::fail_finished();
  }
  return *event;
}

Pin Events::new_event(std::uint64_t group) {
  HostedArena& arena = arenas_.primary();
  // A client may take a vacant ring before the daemon does, so several blocks are tried.
  for (std::uint32_t attempt = 0; attempt < 16 * shm::kBlockSize; ++attempt) {
    if (next_ring_.arena != arena.memory->id() || next_ring_.index % shm::kBlockSize == 0 ||
        next_ring_.index >= arena.leases.rings()) {
      arena.leases.take_back(shm::kDaemonLessee);
      const auto blocks = arenas_.lease(arena, shm::Resource::kRings, shm::kDaemonLessee, 1);
      next_ring_ = {arena.memory->id(), std::uint64_t{blocks.front()} * shm::kBlockSize};
    }
    if (const auto event =
            Pin::new_event(arena, static_cast<std::uint32_t>(next_ring_.index++), group)) {
      arena.groups.note(event->ring());
      return *event;
    }
  }
  fail(Code::kQuotaExceeded, "the domain is at its limit of events (limits.events_per_domain)");
}

void Events::require_room_to_wait() const {
  if (open_calls() >= environment_.limits.waits_per_domain) {
    fail(Code::kQuotaExceeded, "the domain has its limit of ", environment_.limits.waits_per_domain,
         " waiting calls (limits.waits_per_domain)");
  }
}

}  // namespace evring::daemon
