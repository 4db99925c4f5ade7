#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/interruption.hpp"
#include "client/control/endpoint.hpp"
#include "shm/arena.hpp"
#include "shm/buffer.hpp"
#include "shm/handle.hpp"
#include "shm/notes.hpp"

namespace evring::client {

struct HeldMemory {
  shm::MemoryPart part;
  base::UniqueFd fd;
};

// The calls of client_service.proto. Each is tried again until the daemon timeout has passed, so a
// restart of the daemon is only a delay. Thread-safe.
class DaemonClient {
 public:
  struct Admission {
    shm::Arena arena;
    std::uint32_t client;
    std::uint32_t ticket;
  };

  // With no id, to the arena in which the domain creates its events.
  Admission attach(const std::optional<shm::ArenaId>& id);

  std::vector<std::uint32_t> lease(const shm::Arena& arena, std::uint32_t client,
                                   shm::Resource resource, std::uint32_t blocks);
  void bind_name(const std::string& name, const shm::Handle& handle);
  shm::Handle resolve_name(const std::string& name, base::Deadline appears_by,
                           const shm::ProcessInfo& waiter);
  // Sorted.
  std::vector<std::string> list_names(const std::string& prefix);

  void deposit(const HeldMemory& memory);
  HeldMemory fetch_memory(const shm::MemoryPart& wanted);

  // A connection for offer(). It stays silent until the daemon goes away.
  base::Connection open_link();
  [[nodiscard]] base::Freezer freezer_of(const base::Connection& link) const {
    return endpoint_.freezer_of(link);
  }
  static void offer(const base::Connection& link, const shm::Arena& arena, std::uint32_t client);
  static void offer(const base::Connection& link, const HeldMemory& memory);
  // Once the link is readable: the daemon's reason, if it has not taken what was offered.
  static std::optional<base::Error> refusal_of_offer(const base::Connection& link);

  [[nodiscard]] base::Nanos timeout() const noexcept { return timeout_; }
  [[nodiscard]] const std::string& socket() const noexcept { return endpoint_.socket(); }

 private:
  auto with_retries(const auto& attempt);
  [[nodiscard]] bool may_pass(const base::Error& error) const noexcept;
  std::string call(std::string_view method, const std::string& request, base::Deadline deadline,
                   base::Interruption* interruption = nullptr);
  base::UniqueFd fetch(const shm::ArenaId& id, std::uint32_t client, base::Deadline deadline);

  Endpoint endpoint_;
  const base::Nanos timeout_ = base::daemon_timeout();
  std::atomic<bool> has_connected_ = false;
};

}  // namespace evring::client
