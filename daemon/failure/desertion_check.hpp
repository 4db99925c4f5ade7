#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "daemon/arena/hosted_arena.hpp"
#include "shm/waiter.hpp"

namespace evring::daemon {

// Tells whether an event is deserted: nobody is left who could make the record that a wait is for.
// Use one for a single pass over the waits: it reads the table of waiters once, when it first needs
// to.
class DesertionCheck {
 public:
  explicit DesertionCheck(const HostedArena& arena) noexcept : arena_(arena) {}

  // For a wait in progress: whether its record has not been made, its event has no producer, and
  // each of the event's holders is itself waiting for a record of it that has not been made.
  bool is_deserted(const shm::WaitEntry& wait);

 private:
  using RingsAndClients = std::set<std::pair<std::uint32_t, std::uint32_t>>;

  const RingsAndClients& waiting_ahead();

  const HostedArena& arena_;
  std::optional<RingsAndClients> waiting_ahead_;
};

}  // namespace evring::daemon
