#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/arena/domain_environment.hpp"

namespace evring::daemon {

// What outlives the daemon: each arena's descriptor in systemd's store, if there is one, and a
// state file with a line "arena ID DOMAIN" for each, so that the next daemon knows what to expect.
class ArenaStateFile final : public ArenaStore {
 public:
  explicit ArenaStateFile(std::string path);

  void remember(const std::string& domain, const shm::Arena& arena) override;
  void forget(const std::string& domain, const shm::ArenaId& id) override;

  // The arenas of the last daemon that have not come back.
  [[nodiscard]] std::vector<shm::ArenaId> awaited_by(const std::string& domain) const;
  [[nodiscard]] bool awaits_any() const;
  // Leaves those out of the state file from now on. They are still welcome.
  void stop_awaiting();

  [[nodiscard]] std::vector<std::string> domains_with(const shm::ArenaId& id) const;

  // A stored descriptor's name is the daemon's own word on whose arena it is.
  struct Entry {
    std::string domain;
    shm::ArenaId id;

    friend auto operator<=>(const Entry&, const Entry&) = default;
  };
  static std::optional<Entry> parse_descriptor_name(std::string_view name);

 private:
  void save() const;

  mutable std::mutex mutex_;
  std::string path_;
  std::map<Entry, ino_t> present_;  // With their memfds, which are all on one file system.
  std::set<Entry> awaited_;
  bool save_awaited_ = true;
};

}  // namespace evring::daemon
