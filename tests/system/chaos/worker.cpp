#include "tests/system/chaos/worker.hpp"

#include <algorithm>
#include <optional>
#include <random>
#include <thread>

#include "base/error.hpp"

namespace evring::chaos {
namespace {

using base::concat;

class Worker {
 public:
  Worker(World& world, LifeId self, std::uint64_t seed)
      : world_(world), self_(self), life_(world.life(self)), random_(seed) {}

  // Makes some records on a lane's event, and replaces the event if it can take no more.
  void visit_as_recorder() {
    std::atomic<EventId>& lane = any_lane();
    const EventId id = lane;
    if (std::optional<Event> event = open(id); !event || !record_some(id, *event)) {
      create(lane, id);
    }
  }

  // Waits for some records of a lane's event, most of them not yet made.
  void visit_as_waiter() {
    const EventId id = any_lane();
    const std::optional<Event> event = open(id);
    std::uint64_t sequence = event ? std::max<std::uint64_t>(event->fence().sequence(), 5) - 4 : 0;
    for (auto left = below(40); event && left > 0 && sequence <= kRecordsPerEvent; --left) {
      await(id, event->fence(sequence++));
      ++life_.progress;
    }
    audit_old_event();
    nap();
  }

  void nap() { std::this_thread::sleep_for(std::chrono::microseconds(below(500))); }

 private:
  std::uint32_t below(std::uint64_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  std::atomic<EventId>& any_lane() { return world_.lanes.at(below(world_.lanes.size())); }

  // Nothing if the event is gone.
  std::optional<Event> open(EventId id) {
    if (!world_.event(id).exported) {
      return std::nullopt;
    }
    try {
      const WaitPolicy policy = below(2) == 0 ? WaitPolicy::kAdaptive : WaitPolicy::kBlocking;
      Event event = Event::from_ipc_handle(world_.event(id).handle, {.wait_policy = policy});
      if (!event.info().finished) {
        return event;
      }
      world_.saw_finished(id);
    } catch (const Expired&) {  // NOLINT(bugprone-empty-catch): it claims nothing.
    }
    return std::nullopt;
  }

  void await(EventId id, const Fence& fence) {
    try {
      fence.synchronize();
      world_.saw_completed(id, fence.sequence());
    } catch (const Broken& broken) {
      world_.saw_failed(id, fence.sequence(), broken);
    }
  }

  // Its ring may carry another event by now, which the old handle must never lead to.
  void audit_old_event() {
    const EventId last = world_.last_event;
    const EventId id = last - below(std::min<EventId>(last + 1, 500));
    if (const std::optional<Event> event = open(id)) {
      if (const Fence latest = event->fence(); latest.sequence() != 0) {
        await(id, latest);
      }
    }
  }

  void create(std::atomic<EventId>& lane, EventId replaced) {
    if (lane != replaced) {
      return;
    }
    const EventId id = ++world_.last_event;
    EventFacts& facts = world_.event(id);
    life_.producing = has_producer(id) ? id : 0;
    facts.closer = self_;  // A create that fails halfway closes the event too.
    Event event({.name = is_named(id) ? std::optional(concat("event ", id)) : std::nullopt,
                 .group = is_grouped(id) ? std::optional(concat("group ", id / 4)) : std::nullopt,
                 .producer = has_producer(id)});
    facts.closer = 0;
    facts.handle = event.ipc_handle();
    facts.exported = true;
    if (lane.compare_exchange_strong(replaced, id)) {
      record_some(id, event);
      check_name(id, event);
    }
    facts.closer = self_;
    event.close();
    life_.producing = 0;
  }

  // Only a break takes the name from an event that has been held all along.
  void check_name(EventId id, const Event& event) {
    try {
      if (is_named(id) && Event::open(concat("event ", id)).ipc_handle() != event.ipc_handle()) {
        world_.report(Violation::kFalseSuccess, concat("the name of event ", id, " opens another"));
      }
    } catch (const NotFound&) {
      if (*event.info().name != '\0') {
        world_.report(Violation::kFalseFailure, concat("the name of event ", id, " is not found"));
      }
    } catch (const Unavailable&) {  // The daemon is away.
    }
  }

  // False if the event is full or broken.
  bool record_some(EventId id, Event& event) {
    for (auto left = 1 + below(40); left > 0; --left) {
      const std::uint64_t next = event.fence().sequence() + 1;
      if (next > kRecordsPerEvent) {
        return false;
      }
      life_.recording = id;
      const bool goes_on = try_record(id, event, next);
      life_.recording = 0;
      if (!goes_on) {
        return false;
      }
    }
    nap();
    return true;
  }

  bool try_record(EventId id, Event& event, std::uint64_t sequence) {
    try {
      record(id, event, sequence);
      ++life_.progress;
    } catch (const Broken& broken) {
      world_.saw_broken(id, broken);
      return false;
    } catch (const RingFull&) {
      nap();
    } catch (const InvalidArgument&) {  // Another recorder took the sequence.
      nap();
    }
    return true;
  }

  void record(EventId id, Event& event, std::uint64_t sequence) {
    if (below(2) == 0) {
      world_.write_payload(id, sequence);
      const Fence fence = event.record(kHost, sequence);
      world_.event(id).made = sequence;
      await(id, fence);
      return;
    }
    Promise promise = event.begin(sequence);
    world_.event(id).made = sequence;
    if (below(500) == 0) {
      confess_abort(id);
      promise.fail("on purpose");
      return;
    }
    if (below(4) == 0) {
      nap();
    }
    world_.write_payload(id, sequence);
    promise.complete();
    world_.saw_completed(id, sequence);
  }

  void confess_abort(EventId id) {
    life_.has_aborted = true;
    for (EventId other = id / 4 * 4; other < id / 4 * 4 + 4; ++other) {
      if (break_together(id, other)) {
        world_.event(other).aborted = true;
      }
    }
  }

  World& world_;
  LifeId self_;
  Life& life_;
  std::mt19937_64 random_;
};

}  // namespace

void work(World& world, LifeId self, Role role, std::uint64_t seed) {
  world.life(self).pid = getpid();
  set_label(std::to_string(self));
  for (Worker worker(world, self, seed);;) {
    try {
      role == Role::kRecorder ? worker.visit_as_recorder() : worker.visit_as_waiter();
    } catch (const Unavailable&) {  // If the daemon stays away, this is a hang like any other.
      worker.nap();
    }
  }
}

}  // namespace evring::chaos
