#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/runtime/domain_registry.hpp"

namespace evring::daemon {

// What the metrics say about one domain.
struct DomainSnapshot {
  std::uint64_t events = 0;
  std::uint64_t pending_records = 0;
  std::uint64_t clients = 0;
  std::uint64_t waits = 0;
  base::Nanos oldest_wait{};
  std::uint64_t retired_rings = 0;
  std::uint64_t recorders = 0;
  std::uint64_t wait_entries = 0;
  std::uint64_t memory_bytes = 0;
  BufferTable::Usage buffers;
  BreakCounts breaks;
};

// Takes a snapshot of each domain. The rings, which are most of the work, are read on the caller's
// thread and not on the domain's. Not thread-safe.
class SnapshotTaker {
 public:
  explicit SnapshotTaker(const DomainRegistry& registry) : registry_(registry) {}

  // By domain; nothing for one that has not answered within a second.
  std::map<std::string, std::optional<DomainSnapshot>> take();

 private:
  struct Rings {
    std::weak_ptr<const shm::Arena> arena;
    std::uint32_t count;
  };
  struct Reply {
    DomainSnapshot snapshot;
    std::vector<Rings> rings;
  };

  static Reply reply_of(Domain& domain);
  static DomainSnapshot complete(Reply reply);

  const DomainRegistry& registry_;
  // A domain that is stuck is not asked again, so its queue does not grow.
  std::map<std::string, std::future<Reply>> unanswered_;
};

}  // namespace evring::daemon
