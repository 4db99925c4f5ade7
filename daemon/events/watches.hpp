#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "daemon/arena/event_view.hpp"
#include "daemon/events/names.hpp"
#include "daemon/events/pending_calls.hpp"

namespace evring::daemon {

// The values of evring.v1.EventChange.Kind.
enum class Change : std::uint8_t { kExisting = 1, kCreated, kProgressed, kBroken, kDeleted };

// Where a watch's changes go. It must last until finish() is called on it or its watch is
// cancelled.
class WatchSink {
 public:
  virtual ~WatchSink() = default;
  // How many changes its reader has yet to take.
  virtual std::size_t backlog() = 0;
  virtual void send(Change change, const EventView& event, const std::string& domain) = 0;
  virtual void finish(const std::optional<base::Error>& error) = 0;
};

// The WatchEvents calls. Records do not pass through the daemon, so it compares an event that has
// changed with what it saw last. All watches share that one table.
class Watches {
 public:
  Watches(const DomainEnvironment& environment, Names& names)
      : environment_(environment), names_(names) {}

  void watch_one(CallId call, const Pin& event, WatchSink& sink);
  void watch_names(CallId call, const std::string& prefix, WatchSink& sink);
  bool cancel(CallId call) { return watches_.erase(call) != 0; }

  void name_appeared(const std::string& name, const Pin& event);

  // These make the next poll() look at one event, or at all.
  void note_change(const HostedArena& arena, std::uint32_t ring);
  void note_change_of_all() noexcept { have_all_changed_ = true; }

  // Returns when to call again.
  Instant poll(Instant now);

  [[nodiscard]] std::size_t size() const noexcept { return watches_.size(); }

 private:
  // An event that somebody watches, as it was last seen.
  struct Tracked {
    Pin event;
    std::string name;
    std::uint64_t sequence;
    std::uint64_t pending;
  };
  struct Watch {
    WatchSink* sink;
    std::optional<Pin::Key> only;  // The one event that is watched, or else
    std::string prefix;            // the start of the names that are.
    // A new watch first lists the existing events, at its reader's pace. This is the next to list.
    std::optional<Pin::Key> unlisted;

    [[nodiscard]] bool covers(const Tracked& tracked) const;
  };

  Tracked& track(const Pin& event, const std::string& name);
  void forget_name(const Tracked& tracked);
  [[nodiscard]] bool has_work() const;
  [[nodiscard]] bool is_watched(const Tracked& tracked) const;
  static std::optional<Change> refresh(Tracked& tracked);
  void update(std::map<Pin::Key, Tracked>::iterator entry);
  [[nodiscard]] std::size_t queue_limit() const noexcept;
  void send(const Watch& watch, Change change, const EventView& event);
  void list_some(Watch& watch);
  void announce(Change change, const Tracked& tracked);

  const DomainEnvironment& environment_;
  Names& names_;
  std::map<Pin::Key, Tracked> tracked_;
  std::map<std::string, Pin::Key> tracked_by_name_;
  std::set<Pin::Key> changed_;
  bool have_all_changed_ = false;
  std::map<CallId, Watch> watches_;
  // The unread changes of all watches at the last poll, plus those sent since.
  std::size_t backlogs_ = 0;
  Instant next_poll_;
};

}  // namespace evring::daemon
