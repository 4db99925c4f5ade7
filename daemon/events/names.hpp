#pragma once

#include <boost/uuid/uuid.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "daemon/arena/arenas.hpp"
#include "daemon/arena/domain_environment.hpp"
#include "daemon/arena/pin.hpp"

namespace evring::daemon {

// Finds a domain's events by name. A name lasts while its event is in use and unbroken. Clients
// close events without telling the daemon, so each entry is checked against its ring when it is
// used.
class Names {
 public:
  using Listener = std::function<void(const std::string& name, const Pin& event)>;

  // `on_bind` is called whenever an event gets a name.
  Names(const DomainEnvironment& environment, Arenas& arenas, Listener on_bind);

  // Throws kInvalidArgument for a name that no event may have.
  void validate(const std::string& name) const;

  std::optional<Pin> find(const std::string& name) { return find(name, hash_of(name)); }

  // Throws kAlreadyExists if another event has the name.
  void require_free(const std::string& name);
  void bind(
      const std::string& name, const Pin& event, const std::function<void()>& before_news = [] {});
  static void unbind(const Pin& event);

  // Enters a name found in an adopted arena. If two events have the same name, the one that got it
  // first keeps it.
  void recover(const Pin& event);

  void for_each(const Listener& visit);

 private:
  [[nodiscard]] std::uint32_t hash_of(const std::string& name) const;
  std::optional<Pin> find(const std::string& name, std::uint32_t hash);
  void enter(const std::string& name, std::uint32_t hash, const Pin& event);

  const DomainEnvironment& environment_;
  Arenas& arenas_;
  Listener on_bind_;
  boost::uuids::uuid secret_;
};

}  // namespace evring::daemon
