#include "daemon/events/names.hpp"

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/random_generator.hpp>

#include "base/text.hpp"
#include "shm/notes.hpp"

namespace evring::daemon {
namespace {

std::int64_t named_at(const Pin& event) noexcept {
  return event.ring().arena().notes(event.ring().index()).named_at.load();
}

void remove_entry(HostedArena& arena, std::uint32_t ring) {
  if (ring < arena.name_hash_by_ring.size() && arena.name_hash_by_ring[ring] != 0) {
    const auto [first, last] =
        arena.rings_by_name_hash.equal_range(std::exchange(arena.name_hash_by_ring[ring], 0));
    arena.rings_by_name_hash.erase(
        std::find_if(first, last, [&](const auto& entry) { return entry.second == ring; }));
  }
}

// The event on a ring that has an entry. If it no longer has a name, the entry is removed.
std::optional<Pin> pin_if_named(HostedArena& arena, std::uint32_t ring) {
  std::optional<Pin> event = Pin::current(arena, ring);
  if (!event || event->is_broken() || shm::notes_with(event->ring(), shm::kHasName) == nullptr) {
    // Not unbind(): a broken event's notes keep the name for its error messages.
    remove_entry(arena, ring);
    return std::nullopt;
  }
  if (!event->is_in_use()) {
    Names::unbind(*event);
    return std::nullopt;
  }
  return event;
}

}  // namespace

Names::Names(const DomainEnvironment& environment, Arenas& arenas, Listener on_bind)
    : environment_(environment),
      arenas_(arenas),
      on_bind_(std::move(on_bind)),
      secret_(boost::uuids::random_generator()()) {}

// SHA-1 of a secret and the name, so that no client can choose names that collide. Never 0.
std::uint32_t Names::hash_of(const std::string& name) const {
  const boost::uuids::uuid digest =
      boost::uuids::name_generator_sha1(secret_)(name.data(), name.size());
  return std::max(static_cast<std::uint32_t>(hash_value(digest)), 1U);
}

void Names::validate(const std::string& name) const {
  base::require_name("name", name, environment_.limits.name_bytes);
}

std::optional<Pin> Names::find(const std::string& name, std::uint32_t hash) {
  for (HostedArena& arena : arenas_) {
    for (auto [next, last] = arena.rings_by_name_hash.equal_range(hash); next != last;) {
      const std::uint32_t ring = (next++)->second;
      if (auto event = pin_if_named(arena, ring); event && shm::name_of(event->ring()) == name) {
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

void Names::bind(const std::string& name, const Pin& event,
                 const std::function<void()>& before_news) {
  if (const auto owner = find(name); owner && owner->key() == event.key()) {
    return;
  }
  require_free(name);
  shm::write_notes(event.ring(), shm::kHasName, [&](shm::Notes& notes) {
    shm::store_text(notes.name.words, name);
    notes.named_at.store(base::to_ns(environment_.now()));
  });
  before_news();
  enter(name, hash_of(name), event);
}

void Names::unbind(const Pin& event) {
  event.ring()->notes.fetch_and(~shm::kHasName);
  remove_entry(event.arena(), event.ring().index());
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
  const std::uint32_t hash = hash_of(name);
  if (const auto rival = find(name, hash)) {
    const bool rival_wins = named_at(*rival) <= named_at(event);
    const Pin& loser = rival_wins ? event : *rival;
    unbind(loser);
    loser.ring()->daemon_holds.fetch_and(~shm::kKept);
    if (rival_wins) {
      return;
    }
  }
  enter(name, hash, event);
}

void Names::for_each(const Listener& visit) {
  for (HostedArena& arena : arenas_) {
    for (std::uint32_t ring = 0; ring < arena.name_hash_by_ring.size(); ++ring) {
      if (const auto event =
              arena.name_hash_by_ring[ring] != 0 ? pin_if_named(arena, ring) : std::nullopt) {
        visit(shm::name_of(event->ring()), *event);
      }
    }
  }
}

void Names::enter(const std::string& name, std::uint32_t hash, const Pin& event) {
  HostedArena& arena = event.arena();
  const std::uint32_t ring = event.ring().index();
  // One entry a ring at most, or the names that nobody looks up again would pile up.
  remove_entry(arena, ring);
  arena.name_hash_by_ring.resize(arena.leases.rings());
  arena.name_hash_by_ring[ring] = arena.rings_by_name_hash.emplace(hash, ring)->first;
  on_bind_(name, event);
}

}  // namespace evring::daemon
