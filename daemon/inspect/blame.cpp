#include "daemon/inspect/blame.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

// Bounds the work for each wait. An honest recorder has one ledger a ring and GPU context.
constexpr std::size_t kMaxLedgersPerRing = 1024;

// In a job where every process holds every event, the likeliest recorder is the event's creator.
// That is the client that leases the event's ring. The creator's pid would not do, since processes
// in different containers can have the same pid.
std::vector<std::uint32_t> creator_first(std::vector<std::uint32_t> clients,
                                         const WaitInProgress& wait) {
  const shm::Block& block =
      wait.arena->memory->block(shm::Resource::kRings, wait.ring / shm::kBlockSize);
  if (const auto creator = std::ranges::find(clients, block.lessee.load() - 1);
      creator != clients.end()) {
    std::rotate(clients.begin(), creator, creator + 1);
  }
  return clients;
}

}  // namespace

Blame::Blame(std::span<const WaitInProgress> waits) {
  for (const WaitInProgress& wait : waits) {
    if (wait.client != shm::kNoClient && wait.is_ahead()) {
      consumers_.emplace(RingKey(wait.arena, wait.ring), wait.client);
    }
  }
}

Blame::Verdict Blame::of(const WaitInProgress& wait) {
  if (!wait.is_ahead()) {
    return {Role::kRecorder, creator_first(recorders(wait), wait)};
  }
  const shm::RingRef ring = wait.arena->ring(wait.ring);
  const bool is_guess = ring.producers().empty();
  std::vector<std::uint32_t> clients;
  (is_guess ? ring.holders() : ring.producers()).for_each([&](std::uint32_t client) {
    if (client < wait.arena->clients.end() &&
        !(is_guess && consumers_.contains({{wait.arena, wait.ring}, client}))) {
      clients.push_back(client);
    }
  });
  return {is_guess ? Role::kHolder : Role::kProducer, creator_first(std::move(clients), wait)};
}

// A ledger keeps only its owner's last claim on each slot. If no ledger has the awaited position,
// its recorder has claimed that slot again, and so is among those with a later position.
std::vector<std::uint32_t> Blame::recorders(const WaitInProgress& wait) {
  if (arenas_read_.insert(wait.arena).second) {
    for_each_owing_ledger(*wait.arena,
                          [&](std::uint32_t client, std::uint32_t ring, const shm::Ledger& ledger) {
                            std::vector<OwingLedger>& owing = ledgers_[{wait.arena, ring}];
                            if (owing.size() < kMaxLedgersPerRing) {
                              owing.push_back({client, &ledger});
                            }
                          });
  }
  std::set<std::uint32_t> later;
  for (const auto [client, ledger] : ledgers_[{wait.arena, wait.ring}]) {
    const std::uint64_t claimed = ledger->claims[shm::slot_of(wait.position)].load();
    if (claimed == wait.position) {
      return {client};
    }
    if (claimed > wait.position) {
      later.insert(client);
    }
  }
  return {later.begin(), later.end()};
}

}  // namespace evring::daemon
