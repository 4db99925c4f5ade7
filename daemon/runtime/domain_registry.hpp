#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "daemon/config/limits.hpp"
#include "daemon/runtime/arena_state_file.hpp"
#include "daemon/runtime/domain_thread.hpp"

namespace evring::daemon {

using DomainPtr = std::shared_ptr<DomainThread>;

// The daemon's domains, and what they share. Thread-safe.
class DomainRegistry {
 public:
  DomainRegistry(const Limits& limits, const std::string& state_path, bool embedded);

  // Makes the domain if need be. Throws kQuotaExceeded if there are too many.
  DomainPtr open(const std::string& name);
  // For an idle domain. Its thread ends once nobody else has a pointer to it.
  void close(const std::string& name);

  // After this, "user:UID" stands for the domain that the user has connected to.
  void note_member(uid_t user, const std::string& domain);
  [[nodiscard]] std::string resolve(const std::string& name) const;

  // Throws kNotFound.
  [[nodiscard]] DomainPtr named(const std::string& name) const;
  // Throws kWrongDomain.
  [[nodiscard]] DomainPtr with_arena(const shm::ArenaId& id) const;
  // In the order of their names.
  [[nodiscard]] std::vector<DomainPtr> all() const;

  // A second after the start, it stops expecting the last daemon's arenas. Returns when to call
  // again.
  Instant end_recovery_if_due();

  // An eventfd that is written when a domain has become idle.
  [[nodiscard]] int idle_news() const noexcept { return idle_news_.get(); }

  [[nodiscard]] const Limits& limits() const noexcept { return limits_; }
  [[nodiscard]] const MemoryBudget& memory() const noexcept { return memory_; }
  [[nodiscard]] ArenaStateFile& state_file() noexcept { return state_file_; }
  [[nodiscard]] bool is_embedded() const noexcept { return embedded_; }
  [[nodiscard]] base::Nanos uptime() const noexcept { return base::Clock::now() - started_; }

 private:
  const Limits limits_;
  const bool embedded_;
  const Instant started_ = base::Clock::now();
  const base::UniqueFd idle_news_ = base::open_eventfd();
  MemoryBudget memory_;
  ArenaStateFile state_file_;
  mutable std::mutex mutex_;
  std::map<std::string, DomainPtr> domains_;
  std::map<std::string, std::string> aliases_;  // Only for the members of configured domains.
};

}  // namespace evring::daemon
