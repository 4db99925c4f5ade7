#pragma once

#include <cstdint>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "shm/arena.hpp"

namespace evring::daemon {

// Which of an arena's rings may carry an event of a group, by the hash of the group's name. Rings
// are reused unseen, so the caller checks each.
class GroupIndex {
 public:
  // Does nothing for an event that has no group.
  void note(const shm::RingRef& ring) {
    if (const std::uint64_t hash = ring->group.load(); hash != 0) {
      forget(ring.index());
      members_.emplace(hash, ring.index());
      hash_by_ring_.emplace(ring.index(), hash);
    }
  }

  void forget(std::uint32_t ring) {
    if (const auto noted = hash_by_ring_.extract(ring)) {
      members_.erase({noted.mapped(), ring});
    }
  }

  [[nodiscard]] std::vector<std::uint32_t> rings_of(std::uint64_t hash) const {
    std::vector<std::uint32_t> rings;
    for (auto next = members_.lower_bound({hash, 0}); next != members_.end() && next->first == hash;
         ++next) {
      rings.push_back(next->second);
    }
    return rings;
  }

 private:
  std::set<std::pair<std::uint64_t, std::uint32_t>> members_;
  std::unordered_map<std::uint32_t, std::uint64_t> hash_by_ring_;
};

}  // namespace evring::daemon
