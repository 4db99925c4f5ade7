#include "daemon/events/watches.hpp"

#include <algorithm>

#include "shm/ring.hpp"

namespace evring::daemon {
namespace {

// Changes that come faster are merged.
constexpr auto kShortestPause = std::chrono::milliseconds(20);
// Bounds the memory of slow readers: once a domain's unread changes would fill kFullQueues queues,
// each watch may have only kShortQueue.
constexpr std::size_t kFullQueues = 32;
constexpr std::size_t kShortQueue = 8;

constexpr bool is_last(Change change) noexcept {
  return change == Change::kBroken || change == Change::kDeleted;
}

}  // namespace

bool Watches::Watch::covers(const Tracked& tracked) const {
  return only ? *only == tracked.event.key()
              : !tracked.name.empty() && tracked.name.starts_with(prefix);
}

void Watches::watch_one(CallId call, const Pin& event, WatchSink& sink) {
  track(event, shm::name_of(event.ring()));
  sink.send(Change::kExisting, view_of(event), environment_.domain);
  watches_.emplace(call, Watch{&sink, event.key(), "", std::nullopt});
}

void Watches::watch_names(CallId call, const std::string& prefix, WatchSink& sink) {
  names_.for_each([&](const std::string& name, const Pin& event) {
    if (name.starts_with(prefix)) {
      track(event, name);
    }
  });
  list_some(watches_.emplace(call, Watch{&sink, std::nullopt, prefix, Pin::Key{}}).first->second);
}

void Watches::name_appeared(const std::string& name, const Pin& event) {
  if (watches_.empty()) {
    return;
  }
  // Report the end of the name's previous event first. If that came after the new event's creation,
  // readers would think that the name is gone.
  if (const auto last = tracked_by_name_.find(name); last != tracked_by_name_.end()) {
    update(tracked_.find(last->second));
  }
  announce(Change::kCreated, track(event, name));
}

void Watches::note_change(const HostedArena& arena, std::uint32_t ring) {
  if (const auto entry = tracked_.lower_bound({&arena, ring, 0});
      entry != tracked_.end() && entry->first < Pin::Key(&arena, ring + 1, 0)) {
    changed_.insert(entry->first);
  }
}

bool Watches::has_work() const {
  return have_all_changed_ || !changed_.empty() ||
         std::ranges::any_of(watches_,
                             [](const auto& each) { return each.second.unlisted.has_value(); });
}

Instant Watches::poll(Instant now) {
  if (watches_.empty()) {
    tracked_.clear();
    tracked_by_name_.clear();
    changed_.clear();
    backlogs_ = 0;
    return base::kNever;
  }
  if (!has_work()) {
    return base::kNever;
  }
  if (now < next_poll_) {
    return next_poll_;
  }
  backlogs_ = 0;
  for (const auto& [call, watch] : watches_) {
    backlogs_ += watch.sink->backlog();
  }
  if (std::exchange(have_all_changed_, false)) {
    for (const auto& [key, tracked] : tracked_) {
      changed_.insert(changed_.end(), key);
    }
  }
  for (const Pin::Key& key : std::exchange(changed_, {})) {
    if (const auto entry = tracked_.find(key); entry != tracked_.end()) {
      update(entry);
    }
  }
  for (auto& [call, watch] : watches_) {
    list_some(watch);
  }
  // However much is watched, this takes a tenth of the domain's thread at most.
  next_poll_ = now + std::max<base::Nanos>(kShortestPause, 10 * (environment_.now() - now));
  return has_work() ? next_poll_ : base::kNever;
}

Watches::Tracked& Watches::track(const Pin& event, const std::string& name) {
  Tracked& tracked =
      tracked_.emplace(event.key(), Tracked{event, "", event.sequence(), event.pending()})
          .first->second;
  changed_.insert(event.key());
  if (!name.empty()) {
    forget_name(tracked);
    tracked.name = name;
    tracked_by_name_.insert_or_assign(name, event.key());
  }
  return tracked;
}

void Watches::forget_name(const Tracked& tracked) {
  if (const auto named = tracked_by_name_.find(tracked.name);
      named != tracked_by_name_.end() && named->second == tracked.event.key()) {
    tracked_by_name_.erase(named);
  }
}

bool Watches::is_watched(const Tracked& tracked) const {
  return std::ranges::any_of(watches_,
                             [&](const auto& entry) { return entry.second.covers(tracked); });
}

std::optional<Change> Watches::refresh(Tracked& tracked) {
  const Pin& event = tracked.event;
  shm::announce_watch(*event.ring(), shm::kNoClient);
  if (event.is_broken()) {
    return Change::kBroken;
  }
  const bool lost_name = !tracked.name.empty() && (event.ring()->notes.load() & shm::kHasName) == 0;
  if (lost_name || !event.is_in_use()) {
    return Change::kDeleted;
  }
  const std::pair seen(tracked.sequence, tracked.pending);
  tracked.sequence = event.sequence();
  tracked.pending = event.pending();
  return seen != std::pair(tracked.sequence, tracked.pending) ? std::optional(Change::kProgressed)
                                                              : std::nullopt;
}

void Watches::update(std::map<Pin::Key, Tracked>::iterator entry) {
  Tracked& tracked = entry->second;
  const std::optional<Change> change = refresh(tracked);
  if (change) {
    announce(*change, tracked);
  }
  if ((change && is_last(*change)) || !is_watched(tracked)) {
    forget_name(tracked);
    tracked_.erase(entry);
  } else if (tracked.pending != 0 &&
             shm::last_on_gpu(*tracked.event.ring()) > tracked.event.base()) {
    changed_.insert(entry->first);  // A GPU's write wakes nobody.
  }
}

std::size_t Watches::queue_limit() const noexcept {
  const std::size_t full = environment_.limits.watch_queue;
  return backlogs_ < kFullQueues * full ? full : std::min(full, kShortQueue);
}

void Watches::send(const Watch& watch, Change change, const EventView& event) {
  ++backlogs_;
  watch.sink->send(change, event, environment_.domain);
}

void Watches::list_some(Watch& watch) {
  if (!watch.unlisted) {
    return;
  }
  auto entry = tracked_.lower_bound(*watch.unlisted);
  for (; entry != tracked_.end() && watch.sink->backlog() < queue_limit() / 2; ++entry) {
    if (watch.covers(entry->second)) {
      send(watch, Change::kExisting, view_of(entry->second.event));
    }
  }
  watch.unlisted = entry != tracked_.end() ? std::optional(entry->first) : std::nullopt;
}

void Watches::announce(Change change, const Tracked& tracked) {
  EventView view = view_of(tracked.event);
  view.name = tracked.name;
  std::erase_if(watches_, [&](const auto& entry) {
    const Watch& watch = entry.second;
    if (!watch.covers(tracked) || (watch.unlisted && tracked.event.key() >= *watch.unlisted)) {
      return false;
    }
    if (watch.sink->backlog() >= queue_limit()) {
      watch.sink->finish(
          base::Error(base::Code::kQuotaExceeded,
                      base::concat("the watch fell ", queue_limit(),
                                   " changes behind (limits.watch_queue); start it again")));
      return true;
    }
    send(watch, change, view);
    const bool over = watch.only && is_last(change);
    if (over) {
      watch.sink->finish(std::nullopt);
    }
    return over;
  });
}

}  // namespace evring::daemon
