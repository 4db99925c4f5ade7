#include "daemon/domain/names.hpp"

#include "base/text.hpp"
#include "shm/notes.hpp"

namespace evring::daemon {
namespace {

std::int64_t named_at(const Pin& event) noexcept {
  return event.ring().arena().notes(event.ring().index()).named_at.load();
}

}  // namespace

void Names::validate(const std::string& name) const {
  base::require_name("name", name, setting_.limits.name_bytes);
}

std::optional<Pin> Names::find(const std::string& name) {
  const auto entry = entries_.find(name);
  return entry != entries_.end() ? pin_or_erase(entry) : std::nullopt;
}

void Names::require_free(const std::string& name) {
  if (const auto owner = find(name)) {
    base::fail(base::Code::kAlreadyExists, "an event named \"", name,
               "\" exists already, created by pid ", owner->ring()->creator_pid.load());
  }
}

void Names::bind(const std::string& name, const Pin& event) {
  if (const auto owner = find(name); owner && owner->key() == event.key()) {
    return;
  }
  require_free(name);
  shm::write_notes(event.ring(), shm::kHasName, [&](shm::Notes& notes) {
    shm::store_text(notes.name.words, name);
    notes.named_at.store(base::to_ns(setting_.now()));
  });
  enter(name, event);
}

void Names::unbind(const Pin& event) {
  event.ring()->notes.fetch_and(~shm::kHasName);
  if (const auto entry = by_ring_.find({&event.arena(), event.ring().index()});
      entry != by_ring_.end()) {
    erase(entry->second);
  }
}

void Names::recover(const Pin& event) {
  const std::string name = shm::name_of(event.ring());
  if (name.empty()) {
    return;
  }
  if (!event.is_in_use()) {
    unbind(event);
    return;
  }
  if (const auto rival = find(name)) {
    const bool rival_wins = named_at(*rival) <= named_at(event);
    const Pin& loser = rival_wins ? event : *rival;
    unbind(loser);
    loser.ring()->daemon_holds.fetch_and(~shm::kKept);
    if (rival_wins) {
      return;
    }
  }
  enter(name, event);
}

void Names::forget(const HostedArena& arena) {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    if (const auto current = entry++; current->second.arena == &arena) {
      erase(current);
    }
  }
}

void Names::for_each(const Listener& visit) {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const auto current = entry++;
    if (const auto event = pin_or_erase(current)) {
      visit(current->first, *event);
    }
  }
}

void Names::enter(const std::string& name, const Pin& event) {
  const std::pair ring(&event.arena(), event.ring().index());
  if (const auto earlier = by_ring_.find(ring); earlier != by_ring_.end()) {
    erase(earlier->second);
  }
  by_ring_[ring] = entries_.emplace(name, Entry{ring.first, ring.second, event.base()}).first;
  on_bind_(name, event);
}

void Names::erase(Entries::iterator entry) {
  by_ring_.erase({entry->second.arena, entry->second.ring});
  entries_.erase(entry);
}

std::optional<Pin> Names::pin_or_erase(Entries::iterator entry) {
  const auto [arena, ring, base] = entry->second;
  std::optional<Pin> event = Pin::exactly(*arena, ring, base);
  if (!event || event->is_broken()) {
    erase(entry);  // A broken event's notes keep the name for its error messages.
    return std::nullopt;
  }
  if (!event->is_in_use()) {
    unbind(*event);
    return std::nullopt;
  }
  return event;
}

}  // namespace evring::daemon
