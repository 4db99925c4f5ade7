#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "daemon/arena/arenas.hpp"
#include "daemon/arena/event_view.hpp"
#include "daemon/events/names.hpp"
#include "daemon/events/page.hpp"
#include "daemon/events/pending_calls.hpp"
#include "daemon/events/watches.hpp"
#include "daemon/failure/breaker.hpp"

namespace evring::daemon {

// An event, by its name or its handle.
using Selector = std::variant<std::string, shm::Handle>;

// evring.v1.Record without Protobuf.
struct RecordState {
  std::uint64_t sequence;
  bool completed;
};

// Breaks the events together, and returns views of the first `listed`. A break frees an event's
// name, but the views still have it.
std::vector<EventView> break_events(std::span<const Pin> events, const shm::Report& report,
                                    Breaker& breaker, std::size_t listed);

// What callers can do with a domain's events. A sequence of 0 is one that was not given.
class Events {
 public:
  Events(const DomainEnvironment& environment, Arenas& arenas, Breaker& breaker)
      : environment_(environment), arenas_(arenas), breaker_(breaker) {}

  EventView create(const std::string& name, const shm::Labels& labels);
  EventView get(const Selector& selector);
  Page<EventView> list(Cursor from, std::size_t count, const std::string& name_prefix);
  void remove(const Selector& selector);
  std::uint64_t record(const Selector& selector, std::uint64_t expected, bool force = false);
  RecordState query(const Selector& selector, std::uint64_t sequence);
  EventView abort(const Selector& selector, const shm::Report& report);
  void bind_name(const std::string& name, const shm::Handle& handle);

  // These three either throw, or reply through `answer` or `sink`, at once or in a later poll().
  void wait(CallId call, const Selector& selector, std::uint64_t sequence, base::Nanos timeout,
            Answer answer, const shm::ProcessInfo& caller = {});
  void resolve_name(CallId call, const std::string& name, base::Nanos timeout, Answer answer,
                    const NameWaiter& waiter = {});
  void watch(CallId call, const std::optional<Selector>& selector, const std::string& name_prefix,
             WatchSink& sink);

  // Drops the call without an answer. False if it has been answered.
  bool cancel(CallId call) { return calls_.cancel(call) || watches_.cancel(call); }

  // Answers the calls whose events have changed. Returns when to call again.
  Instant poll(Instant now);

  [[nodiscard]] Names& names() noexcept { return names_; }
  [[nodiscard]] const PendingCalls& pending_calls() const noexcept { return calls_; }
  [[nodiscard]] std::size_t open_calls() const noexcept { return calls_.size() + watches_.size(); }

 private:
  // Returns nothing if the event is gone but had completed its records up to `sequence`, or all of
  // them if that is 0. Throws if it is gone and had not.
  std::optional<Pin> find(const Selector& selector, std::uint64_t sequence = 0);
  // Null unless the selector is the name that a kept event lost by breaking.
  const BrokenEvent* find_broken(const Selector& selector);
  // Passes on which of its rings have changed. False if it cannot tell.
  bool read_news(HostedArena& arena);
  Pin require_live(const Selector& selector);
  Pin new_event(std::uint64_t group);
  void require_room_to_wait() const;

  const DomainEnvironment& environment_;
  Arenas& arenas_;
  Breaker& breaker_;
  Names names_{environment_, arenas_, [this](const std::string& name, const Pin& event) {
                 breaker_.broken_events().erase(name);
                 calls_.name_appeared(name, event);
                 watches_.name_appeared(name, event);
               }};
  PendingCalls calls_{environment_};
  Watches watches_{environment_, names_};
  Instant next_full_look_;
  Cursor next_ring_;  // The ring that create() tries next.
};

}  // namespace evring::daemon
