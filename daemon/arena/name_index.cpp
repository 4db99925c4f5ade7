#include "daemon/arena/name_index.hpp"

#include <bit>

namespace evring::daemon {

void NameIndex::insert(std::uint32_t ring, std::uint32_t hash) {
  if (ring >= links_.size()) {
    grow_to(std::bit_ceil(std::size_t{ring} + 1));
  }
  erase(ring);
  links_[ring].hash = hash;
  chain(ring);
}

void NameIndex::erase(std::uint32_t ring) noexcept {
  if (ring >= links_.size() || links_[ring].hash == 0) {
    return;
  }
  std::uint32_t* link = &buckets_[links_[ring].hash % buckets_.size()];
  while (*link != ring) {
    link = &links_[*link].next;
  }
  *link = links_[ring].next;
  links_[ring] = {};
}

std::vector<std::uint32_t> NameIndex::candidates(std::uint32_t hash) const {
  std::vector<std::uint32_t> found;
  for (std::uint32_t ring = buckets_.empty() ? kEnd : buckets_[hash % buckets_.size()];
       ring != kEnd; ring = links_[ring].next) {
    if (links_[ring].hash == hash) {
      found.push_back(ring);
    }
  }
  return found;
}

std::vector<std::uint32_t> NameIndex::rings() const {
  std::vector<std::uint32_t> found;
  for (std::uint32_t ring = 0; ring < links_.size(); ++ring) {
    if (links_[ring].hash != 0) {
      found.push_back(ring);
    }
  }
  return found;
}

void NameIndex::chain(std::uint32_t ring) noexcept {
  std::uint32_t& first = buckets_[links_[ring].hash % buckets_.size()];
  links_[ring].next = first;
  first = ring;
}

void NameIndex::grow_to(std::size_t size) {
  // All that can throw comes first.
  const std::vector<std::uint32_t> entered = rings();
  std::vector<std::uint32_t> buckets(size, kEnd);
  links_.resize(size);
  buckets_ = std::move(buckets);
  for (const std::uint32_t ring : entered) {
    chain(ring);
  }
}

}  // namespace evring::daemon
