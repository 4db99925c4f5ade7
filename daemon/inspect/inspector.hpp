#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/events/events.hpp"
#include "daemon/inspect/blame.hpp"
#include "daemon/inspect/client_listing.hpp"

namespace evring::daemon {

// evring.v1.Wait without Protobuf.
struct WaitView {
  static constexpr std::size_t kMaxOwedBy = 8;

  WaitKind kind = WaitKind::kHost;
  ClientView waiter{};  // Only the process for kCall and kName.
  EventView event{};    // Only the name for kName.
  std::uint64_t sequence = 0;
  base::Nanos waited{};
  std::optional<base::Nanos> breaks_in{};
  bool is_one_of_several = false;
  Role role = Role::kHolder;
  std::vector<ClientView> owed_by{};
  std::size_t owed_by_others = 0;
};

// evring.v1.AbortClientsResponse without Protobuf.
struct AbortResult {
  static constexpr std::size_t kMaxListed = 100;

  std::vector<EventView> events;
  std::size_t others = 0;
  std::vector<ClientView> incomplete{};  // Clients with waits that the daemon cannot see.
};

// Tells an operator who waits for whom in a domain, and breaks the events of chosen clients. A call
// reads each leased entry a few times at most.
class Inspector {
 public:
  Inspector(const DomainEnvironment& environment, Arenas& arenas, Breaker& breaker,
            const PendingCalls& calls)
      : environment_(environment), arenas_(arenas), breaker_(breaker), calls_(calls) {}

  // In no order. Unlike list_waits() it does not work out whom to blame, which is the costly part.
  std::vector<WaitInProgress> waits_in_progress();

  Page<WaitView> list_waits(Cursor from, std::size_t count);
  Page<ClientView> list_clients(Cursor from, std::size_t count);

  // See AbortClients in event_service.proto.
  AbortResult abort_clients(std::span<const std::string> ids_or_pids, const shm::Report& report);

 private:
  const DomainEnvironment& environment_;
  Arenas& arenas_;
  Breaker& breaker_;
  const PendingCalls& calls_;
};

}  // namespace evring::daemon
