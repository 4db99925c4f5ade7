#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "daemon/domain/hosted_arena.hpp"
#include "daemon/domain/setting.hpp"

namespace evring::daemon {

// An index of the names in a domain's arenas. A name lasts while its event is in use and unbroken.
// Closing tells the daemon nothing, so an entry is checked whenever it is looked at.
class Names {
 public:
  using Listener = std::function<void(const std::string& name, const Pin& event)>;

  Names(const Setting& setting, Listener on_bind)
      : setting_(setting), on_bind_(std::move(on_bind)) {}

  // Throws kInvalidArgument for a name that no event may have.
  void validate(const std::string& name) const;

  std::optional<Pin> find(const std::string& name);

  // Throws kAlreadyExists if another event has the name.
  void require_free(const std::string& name);
  void bind(const std::string& name, const Pin& event);
  void unbind(const Pin& event);

  // Enters a name found in an adopted arena. Of two events with one name, the later loses it.
  void recover(const Pin& event);
  void forget(const HostedArena& arena);

  void for_each(const Listener& visit);

 private:
  struct Entry {
    HostedArena* arena;
    std::uint32_t ring;
    std::uint64_t base;
  };
  using Entries = std::map<std::string, Entry>;

  void enter(const std::string& name, const Pin& event);
  void erase(Entries::iterator entry);
  std::optional<Pin> pin_or_erase(Entries::iterator entry);

  const Setting& setting_;
  Listener on_bind_;
  Entries entries_;
  // A ring has one entry at most, which bounds the names that nobody looks up again.
  std::map<std::pair<const HostedArena*, std::uint32_t>, Entries::iterator> by_ring_;
};

}  // namespace evring::daemon
