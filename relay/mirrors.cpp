#include "relay/mirrors.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "relay/messages.hpp"

namespace evring::relay {

void Mirrors::apply(const wire::Batch& batch) {
  for (const wire::State& state : batch.states()) {
    validate(state);
  }
  // All progress comes before any failure, which breaks the rest of its group too.
  for (const wire::State& state : batch.states()) {
    const auto entry = find_or_create(state);
    if (entry == mirrors_.end() || entry->second.has_ended) {
      continue;
    }
    Mirror& mirror = entry->second;
    mirror.is_confirmed = true;
    mirror.refreshed = std::max(mirror.refreshed, std::min(state.refreshed(), mirror.refreshes));
    evring_progress progress{};
    progress.made = state.made();
    progress.completed = state.completed();
    progress.refreshes = mirror.refreshed;
    std::ranges::copy(state.beyond(), progress.beyond);
    mirror.event->advance(progress);
    if (state.has_description()) {
      mirror.event->set_origin(state.description());
      name(mirror, /*warns=*/!state.has_failure());
    }
  }
  for (const wire::State& state : batch.states()) {
    if (const auto entry = mirrors_.find(state.id());
        entry != mirrors_.end() && state.has_failure()) {
      end(entry, state.failure());
    }
  }
}

Mirrors::Entry Mirrors::find_or_create(const wire::State& state) {
  const auto entry = mirrors_.find(state.id());
  if (entry != mirrors_.end() || !state.has_description()) {
    return entry;
  }
  const auto is_shared = [&](const std::string& prefix) {
    return state.description().name().starts_with(prefix);
  };
  if (!is_for_job() && std::ranges::none_of(rules_.prefixes, is_shared)) {
    rules_.warn(base::concat("a peer shares \"", state.description().name(),
                             "\", which no --share here covers"));
    return entry;
  }
  if (mirrors_.size() >= kMost) {
    base::fail(base::Code::kQuotaExceeded, "it shares over ", kMost, " events");
  }
  const auto made =
      mirrors_.emplace(state.id(), Mirror{rules_.create(state.description()), state.description()})
          .first;
  made->second.claim = is_for_job() ? Mirror::kUnclaimed : Mirror::kReleased;
  made->second.event->on_news = [this, id = state.id(), &mirror = made->second](bool is_routine) {
    return look_at(id, mirror, is_routine);
  };
  return made;
}

// The name's last event may still be on its way out, so this is tried again at each routine look.
void Mirrors::name(Mirror& mirror, bool warns) const try {
  if (!mirror.is_named && !mirror.description.name().empty()) {
    mirror.event->set_name(mirror.description.name());
    mirror.is_named = true;
    mirror.is_name_taken = false;
  }
} catch (const std::exception&) {
  mirror.is_name_taken = true;
  if (warns) {
    rules_.warn(base::concat("the event \"", mirror.description.name(), "\" of ",
                             mirror.description.recorder().host(),
                             " is hidden, since this host has another of that name"));
  }
}

bool Mirrors::look_at(EventId id, Mirror& mirror, bool is_routine) {
  if (mirror.has_ended || mirror.has_broken) {
    return false;
  }
  const evring_progress now = mirror.event->progress();
  if (now.is_broken) {
    mirror.has_broken = true;
    if (const std::string& group = mirror.description.group();
        group.empty() || !rules_.is_group_exported(group)) {
      mirror.failure = mirror.event->failure();
      due_.push_back(id);
    }
  } else if (now.refreshes > mirror.refreshes) {
    // One entry covers all that are asked for until it is sent.
    if (std::ranges::count(due_, id) == 0) {
      due_.push_back(id);
    }
    mirror.refreshes = now.refreshes;
  } else if (is_routine) {
    name(mirror, /*warns=*/false);
  }
  return false;  // Its progress is the relay's own doing, and needs no second look.
}

void Mirrors::fill(wire::Request& request) {
  for (int count = 0; !due_.empty() && count < kMostPerMessage; ++count, due_.pop_back()) {
    const auto entry = mirrors_.find(due_.back());
    if (entry == mirrors_.end()) {
      continue;
    }
    if (const std::optional<wire::Failure>& failure = entry->second.failure) {
      (*request.mutable_failures())[entry->first] = *failure;
    } else {
      (*request.mutable_refreshes())[entry->first] = entry->second.refreshes;
    }
  }
}

void Mirrors::note_new_connection() {
  due_.clear();
  for (auto& [id, mirror] : mirrors_) {
    mirror.is_confirmed = false;
    if (!mirror.has_ended && (mirror.failure || mirror.refreshes > mirror.refreshed)) {
      due_.push_back(id);
    }
  }
}

Mirrors::Entry Mirrors::end(Entry entry, const wire::Failure& failure) {
  if (!std::exchange(entry->second.has_ended, true)) {
    entry->second.event->fail(failure);
  }
  return entry->second.claim == Mirror::kReleased ? mirrors_.erase(entry) : std::next(entry);
}

void Mirrors::fail_all(const wire::Failure& failure) {
  note_new_connection();
  fail_unconfirmed(failure);
  due_.clear();
}

void Mirrors::fail_unconfirmed(const wire::Failure& failure) {
  for (auto entry = mirrors_.begin(); entry != mirrors_.end();) {
    entry = entry->second.is_confirmed ? std::next(entry) : end(entry, failure);
  }
}

std::optional<std::string> Mirrors::claim(EventId id) {
  const auto entry = mirrors_.find(id);
  if (entry == mirrors_.end()) {
    return std::nullopt;
  }
  entry->second.claim = Mirror::kClaimed;
  return entry->second.event->handle();
}

void Mirrors::release_claimed() {
  for (auto entry = mirrors_.begin(); entry != mirrors_.end();) {
    Mirror& mirror = entry->second;
    mirror.claim = mirror.claim == Mirror::kClaimed ? Mirror::kReleased : mirror.claim;
    entry = mirror.has_ended && mirror.claim == Mirror::kReleased ? mirrors_.erase(entry)
                                                                  : std::next(entry);
  }
}

std::string Mirrors::taken_name() const {
  const auto found =
      std::ranges::find_if(mirrors_, [](const auto& entry) { return entry.second.is_name_taken; });
  return found != mirrors_.end() ? found->second.description.name() : "";
}

bool Mirrors::is_any_in_use() {
  return std::ranges::any_of(mirrors_, [this](auto& entry) {
    auto& [id, mirror] = entry;
    look_at(id, mirror, false);
    return !mirror.has_ended &&
           (mirror.has_broken ? mirror.failure.has_value() : !mirror.event->progress().is_unused);
  });
}

}  // namespace evring::relay
