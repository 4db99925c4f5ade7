#include <evring/mirroring.h>

#include "client/api/boundary.hpp"
#include "shm/breaking.hpp"
#include "shm/mirror.hpp"

using namespace evring;
using namespace evring::client;

struct evring_news {
  MultiRingSleep sleep;
  std::vector<const shm::Ring*> changed;
};

namespace {

void leave_as_last_error(const shm::Report& report) noexcept {
  try {
    throw shm::BrokenError("", report, 0);
  } catch (...) {
    remember_current_exception(/*tells_program=*/false);
  }
}

shm::ProcessInfo process_of(const evring_culprit& process, const char* host) {
  return {process.pid, process.command, process.label, host};
}

}  // namespace

evring_status evring_event_progress(evring_event* event, evring_progress* progress) {
  return as_status([&] {
    const Hold& hold = event_of(event).require_live();
    const shm::RingRef& ring = hold.ring;
    // In this order: whoever leaves does all else first, and a break fixes the outcomes first.
    const bool is_held = ring.holders().has_other_than(hold.session->slot.client) ||
                         (ring->daemon_holds.load() & shm::kKept) != 0;
    const bool is_ending = ring->departure.load() != 0 || ring->cause.load() != 0;
    progress->is_broken = ring->phase.load() == shm::kReleased;
    progress->refreshes = ring->refreshes_asked.load();
    const shm::Progress found = shm::progress_of(*ring, hold.base);
    progress->made = found.made;
    progress->completed = found.completed;
    std::ranges::copy(found.beyond, progress->beyond);
    progress->is_mirror = event_of(event).has_flag(shm::kIsMirror);
    progress->is_on_gpu =
        !progress->is_broken && shm::last_on_gpu(*ring) > hold.base + found.completed;
    progress->is_unused =
        !is_held && !is_ending &&
        (progress->is_mirror || shm::last_claimed(*ring) == hold.base + found.completed);
  });
}

void evring_event_explain(evring_event* event) {
  as_status([&] { leave_as_last_error(shm::report_of(event_of(event).require_live().ring)); });
}

bool evring_event_find_producer(evring_event* event) {
  bool is_producer = false;
  as_status([&] {
    const Hold& hold = event_of(event).require_live();
    const ClientSlot& own = hold.session->slot;
    is_producer = !hold.ring.producers().empty();
    shm::ProcessInfo likeliest;
    (is_producer ? hold.ring.producers() : hold.ring.holders()).for_each([&](std::uint32_t client) {
      if (client == own.client || client >= own.arena.geometry().clients.count) {
        return;
      }
      const shm::Identity& identity = own.arena.client(client).identity;
      if (likeliest.pid == 0 || identity.pid.load() == hold.ring->creator_pid.load()) {
        likeliest = shm::load(identity);
      }
    });
    leave_as_last_error({base::Code::kAborted, "", likeliest});
  });
  return is_producer;
}

evring_status evring_event_fail(evring_event* event, const evring_error* failure) {
  return as_status([&] {
    const shm::RingRef& ring = event_of(event).require_live().ring;
    shm::Report report{shm::as_cause(failure->status), failure->reason,
                       process_of(failure->culprit, failure->culprit_host)};
    // The same for all the events that one remote process has taken with it.
    report.origin =
        shm::hash_group(base::concat(report.culprit.host, " ", report.culprit.pid,
                                     report.cause == base::Code::kAborted ? report.reason : ""));
    shm::request_break(ring, report);
    shm::wake_daemon(ring);
  });
}

evring_status evring_mirror_create(const char* group, const char* label, evring_event** mirror) {
  return as_status([&] {
    Event::Owned event = Event::create(sessions(), {.open = {}, .group = group, .label = label});
    event->become_mirror();
    *mirror = to_c(event.release());
  });
}

evring_status evring_mirror_set_name(evring_event* mirror, const char* name) {
  return as_status([&] {
    Event& event = event_of(mirror);
    sessions().bind_name(*event.require_live().session, name, event.handle());
  });
}

evring_status evring_mirror_advance(evring_event* mirror, const evring_progress* progress) {
  return as_status([&] {
    Hold& hold = event_of(mirror).require_live();
    shm::Progress made{progress->made, progress->completed};
    std::ranges::copy(progress->beyond, made.beyond.begin());
    const std::scoped_lock lock(hold.record_mutex);
    shm::advance(hold.ring, hold.base, *hold.session->holds.recorder_for(hold, nullptr).ledger,
                 made, progress->refreshes);
  });
}

evring_status evring_mirror_set_origin(evring_event* mirror, const evring_culprit* process,
                                       const char* host, bool is_producer) {
  return as_status([&] {
    const Hold& hold = event_of(mirror).require_live();
    hold.session->holds.reserve_stamps(hold);
    shm::write_origin(hold.ring, {process_of(*process, host), is_producer});
  });
}

evring_news* evring_news_create() { return new (std::nothrow) evring_news; }
void evring_news_destroy(evring_news* news) { delete news; }

evring_status evring_news_watch(evring_news* news, evring_event* event) {
  return as_status([&] {
    const Hold& hold = event_of(event).require_live();
    news->sleep.watch({&hold, hold.base});
  });
}

bool evring_news_await(evring_news* news, const uint32_t* bell, uint32_t rung, int64_t timeout_ns,
                       void (*visit)(const void*, void*), void* argument) {
  const base::FutexValue also{reinterpret_cast<const base::Futex*>(bell), rung};
  const base::Nanos timeout(timeout_ns);
  std::ignore = news->sleep.sleep(base::Clock::now() + timeout, &also);
  bool is_known = false;
  as_status([&] { is_known = news->sleep.read_news(news->changed); });
  for (const shm::Ring* ring : news->changed) {
    visit(ring, argument);
  }
  news->changed.clear();
  if (!is_known) {
    news->sleep = {};
  }
  return is_known;
}
