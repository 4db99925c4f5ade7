#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "daemon/arena/arenas.hpp"
#include "daemon/arena/domain_environment.hpp"
#include "daemon/events/siphash.hpp"

namespace evring::daemon {

// The names in a domain's arenas. A name lasts while its event is in use and unbroken.
// Closing tells the daemon nothing, so an entry is checked whenever it is looked at.
class Names {
 public:
  using Listener = std::function<void(const std::string& name, const Pin& event)>;

  Names(const DomainEnvironment& environment, Arenas& arenas, Listener on_bind);

  // Throws kInvalidArgument for a name that no event may have.
  void validate(const std::string& name) const;

  std::optional<Pin> find(const std::string& name);

  // Throws kAlreadyExists if another event has the name.
  void require_free(const std::string& name);
  void bind(const std::string& name, const Pin& event);
  static void unbind(const Pin& event);

  // Enters a name found in an adopted arena. Of two events with one name, the later loses it.
  void recover(const Pin& event);

  void for_each(const Listener& visit);

 private:
  [[nodiscard]] std::uint32_t hash_of(const std::string& name) const noexcept;
  void enter(const std::string& name, const Pin& event);
  static std::optional<Pin> pin_or_erase(HostedArena& arena, std::uint32_t ring);

  const DomainEnvironment& environment_;
  Arenas& arenas_;
  Listener on_bind_;
  SipKey key_{};
};

}  // namespace evring::daemon
