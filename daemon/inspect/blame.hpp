#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "daemon/inspect/wait_listing.hpp"
#include "shm/ring.hpp"
#include "shm/tenancy.hpp"

namespace evring::daemon {

// Calls `visit(client, ring, ledger)` for each ledger of a live client that has a record pending.
// The client goes on writing meanwhile, so the result may be slightly out of date.
void for_each_owing_ledger(const HostedArena& arena, const auto& visit) {
  arena.for_each_leased(shm::Resource::kLedgers, [&](std::uint32_t client, std::uint32_t index) {
    const shm::Ledger& ledger = arena.memory->ledger(index);
    if (const std::uint32_t owed = ledger.ring.load(); owed < arena.leases.rings()) {
      const shm::Ring& ring = *arena.ring(owed);
      if (ring.phase.load() == shm::kIntact && shm::owes(ring, shm::base_of(ring), ledger)) {
        visit(client, owed, ledger);
      }
    }
  });
}

// Why a client is blamed for a wait: evring.v1.Wait.Role.
enum class Role : std::uint8_t { kRecorder, kProducer, kHolder, kWriter, kKeepsSlot };

// Says who owes the record that a wait is for. It reads an arena's ledgers once, however often it
// is asked.
class Blame {
 public:
  struct Verdict {
    Role role;
    // The clients of the wait's arena that may owe the record. The event's creator comes first.
    std::vector<std::uint32_t> clients;
  };

  // `waits` must be all the waits of the domain.
  explicit Blame(std::span<const WaitInProgress> waits);

  // The wait must be for a record, and not for a name.
  Verdict of(const WaitInProgress& wait);

 private:
  using RingKey = std::pair<const HostedArena*, std::uint32_t>;
  struct OwingLedger {
    std::uint32_t client;
    const shm::Ledger* ledger;
  };

  std::vector<std::uint32_t> recorders(const WaitInProgress& wait);

  // The clients that wait for a ring's future records, and so are not likely to make them.
  std::set<std::pair<RingKey, std::uint32_t>> consumers_;
  std::set<const HostedArena*> arenas_read_;
  std::map<RingKey, std::vector<OwingLedger>> ledgers_;
};

}  // namespace evring::daemon
