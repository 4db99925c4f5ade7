#include "daemon/events/names.hpp"

#include <sys/random.h>

#include "base/text.hpp"
#include "shm/notes.hpp"

namespace evring::daemon {
namespace {

std::int64_t named_at(const Pin& event) noexcept {
  return event.ring().arena().notes(event.ring().index()).named_at.load();
}

}  // namespace

Names::Names(const DomainEnvironment& environment, Arenas& arenas, Listener on_bind)
    : environment_(environment), arenas_(arenas), on_bind_(std::move(on_bind)) {
  base::checked(getrandom(key_.data(), sizeof key_, 0), "draw a key for names");
}

// Keyed, so that no client can choose names that collide.
std::uint32_t Names::hash_of(const std::string& name) const noexcept {
  return std::max(static_cast<std::uint32_t>(siphash(key_, name)), 1U);
}

void Names::validate(const std::string& name) const {
  base::require_name("name", name, environment_.limits.name_bytes);
}

std::optional<Pin> Names::find(const std::string& name) {
  const std::uint32_t hash = hash_of(name);
  for (HostedArena& arena : arenas_) {
    for (const std::uint32_t ring : arena.names.candidates(hash)) {
      if (auto event = pin_or_erase(arena, ring); event && shm::name_of(event->ring()) == name) {
        return event;
      }
    }
  }
  return std::nullopt;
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
    notes.named_at.store(base::to_ns(environment_.now()));
  });
  enter(name, event);
}

void Names::unbind(const Pin& event) {
  event.ring()->notes.fetch_and(~shm::kHasName);
  event.arena().names.erase(event.ring().index());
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

void Names::for_each(const Listener& visit) {
  for (HostedArena& arena : arenas_) {
    for (const std::uint32_t ring : arena.names.rings()) {
      if (const auto event = pin_or_erase(arena, ring)) {
        visit(shm::name_of(event->ring()), *event);
      }
    }
  }
}

void Names::enter(const std::string& name, const Pin& event) {
  event.arena().names.insert(event.ring().index(), hash_of(name));
  on_bind_(name, event);
}

std::optional<Pin> Names::pin_or_erase(HostedArena& arena, std::uint32_t ring) {
  std::optional<Pin> event = Pin::current(arena, ring);
  // A ring's next event starts without a name.
  if (!event || event->is_broken() || shm::notes_with(event->ring(), shm::kHasName) == nullptr) {
    arena.names.erase(ring);  // A broken event's notes keep the name for its error messages.
    return std::nullopt;
  }
  if (!event->is_in_use()) {
    unbind(*event);
    return std::nullopt;
  }
  return event;
}

}  // namespace evring::daemon
