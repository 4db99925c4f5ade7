#include "daemon/domain/watches.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

constexpr auto kPollPeriod = std::chrono::milliseconds(20);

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
  sink.send(Change::kExisting, view_of(event), setting_.domain);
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
  if (!watches_.empty()) {
    announce(Change::kCreated, track(event, name));
  }
}

Instant Watches::poll(Instant now) {
  if (watches_.empty()) {
    tracked_.clear();
    return base::kNever;
  }
  if (now < next_poll_) {
    return next_poll_;
  }
  for (auto entry = tracked_.begin(); entry != tracked_.end();) {
    const std::optional<Change> change = refresh(entry->second);
    if (change) {
      announce(*change, entry->second);
    }
    const bool over = (change && is_last(*change)) || !is_watched(entry->second);
    entry = over ? tracked_.erase(entry) : std::next(entry);
  }
  for (auto& [call, watch] : watches_) {
    list_some(watch);
  }
  // However much is watched, this takes a tenth of the domain's thread at most.
  next_poll_ = now + std::max<base::Nanos>(kPollPeriod, 10 * (setting_.now() - now));
  return next_poll_;
}

Watches::Tracked& Watches::track(const Pin& event, const std::string& name) {
  Tracked& tracked =
      tracked_.emplace(event.key(), Tracked{event, "", event.sequence(), event.pending()})
          .first->second;
  if (!name.empty()) {
    tracked.name = name;
  }
  return tracked;
}

bool Watches::is_watched(const Tracked& tracked) const {
  return std::ranges::any_of(watches_,
                             [&](const auto& entry) { return entry.second.covers(tracked); });
}

std::optional<Change> Watches::refresh(Tracked& tracked) {
  const Pin& event = tracked.event;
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

void Watches::list_some(Watch& watch) {
  if (!watch.unlisted) {
    return;
  }
  auto entry = tracked_.lower_bound(*watch.unlisted);
  for (; entry != tracked_.end() && watch.sink->backlog() < setting_.limits.watch_queue / 2;
       ++entry) {
    if (watch.covers(entry->second)) {
      watch.sink->send(Change::kExisting, view_of(entry->second.event), setting_.domain);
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
    if (watch.sink->backlog() >= setting_.limits.watch_queue) {
      watch.sink->finish(
          base::Error(base::Code::kQuotaExceeded,
                      base::concat("the watch fell ", setting_.limits.watch_queue,
                                   " changes behind (limits.watch_queue); start it again")));
      return true;
    }
    watch.sink->send(change, view, setting_.domain);
    const bool over = watch.only && is_last(change);
    if (over) {
      watch.sink->finish(std::nullopt);
    }
    return over;
  });
}

}  // namespace evring::daemon
