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

// Tells the next daemon which arenas to expect, in a file with a line "arena ID DOMAIN" for each.
// Under systemd it also puts each arena's descriptor into the service's store. Thread-safe.
class ArenaStateFile final : public ArenaStore {
 public:
  explicit ArenaStateFile(std::string path);

  void remember(const std::string& domain, const shm::Arena& arena) override;
  void forget(const std::string& domain, const shm::ArenaId& id) override;

  // The arenas of the last daemon that have not come back.
  [[nodiscard]] std::vector<shm::ArenaId> awaited_by(const std::string& domain) const;
  [[nodiscard]] bool awaits_any() const;
  // Leaves the awaited arenas out of the file from now on. They are still adopted if they come
  // back.
  void stop_awaiting();

  // After the file has been removed.
  void write_again() const;

  [[nodiscard]] std::vector<std::string> domains_with(const shm::ArenaId& id) const;

  struct Entry {
    std::string domain;
    shm::ArenaId id;

    friend auto operator<=>(const Entry&, const Entry&) = default;
  };
  // The daemon itself names each descriptor that it gives to systemd, so it can trust the name to
  // say which domain owns the arena.
  static std::optional<Entry> parse_descriptor_name(std::string_view name);

 private:
  void save() const;

  mutable std::mutex mutex_;
  std::string path_;
  std::map<Entry, ino_t> present_;  // With the inode, which identifies a memfd.
  std::set<Entry> awaited_;
  bool save_awaited_ = true;
};

}  // namespace evring::daemon
