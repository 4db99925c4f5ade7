#include "daemon/arena/buffer_table.hpp"

#include <thread>
#include <vector>

#include "shm/tenancy.hpp"

namespace evring::daemon {

namespace {

// On a thread of their own, since freeing gigabytes takes long.
void close_in_background(std::vector<base::UniqueFd> descriptors) noexcept try {
  if (!descriptors.empty()) {
    std::thread([closed = std::move(descriptors)] {}).detach();
  }
} catch (const std::exception&) {
  return;  // There is no thread to spare, so this one has closed them.
}

}  // namespace

BufferTable::Usage& BufferTable::Usage::operator+=(const Usage& other) noexcept {
  descriptors += other.descriptors;
  bytes += other.bytes;
  channels += other.channels;
  return *this;
}

void BufferTable::keep(Kept kept) {
  drop_if_unheld(kept.part.anchor.ring);  // That of the ring's last event.
  Parts& parts = by_ring_[kept.part.anchor.ring];
  std::vector<base::UniqueFd> replaced;
  if (auto old = parts.extract(kept.part.index)) {
    count(old.mapped().part, -1);
    replaced.push_back(std::move(old.mapped().fd));
  }
  count(kept.part, 1);
  parts.emplace(kept.part.index, std::move(kept));
  close_in_background(std::move(replaced));
}

const BufferTable::Parts* BufferTable::parts_of(const shm::Handle& anchor) const noexcept {
  const auto found = by_ring_.find(anchor.ring);
  return found != by_ring_.end() && found->second.begin()->second.part.anchor.base == anchor.base
             ? &found->second
             : nullptr;
}

const BufferTable::Kept* BufferTable::find(const shm::Handle& anchor,
                                           std::uint32_t index) const noexcept {
  const Parts* parts = parts_of(anchor);
  return parts != nullptr && parts->contains(index) ? &parts->find(index)->second : nullptr;
}

void BufferTable::drop_if_unheld(std::uint32_t ring) {
  const auto found = by_ring_.find(ring);
  if (found == by_ring_.end()) {
    return;
  }
  const shm::RingRef anchor(arena_, ring);
  if (!anchor.holders().empty() &&
      shm::base_of(*anchor) == found->second.begin()->second.part.anchor.base) {
    return;
  }
  std::vector<base::UniqueFd> descriptors;
  for (auto& [index, kept] : found->second) {
    count(kept.part, -1);
    descriptors.push_back(std::move(kept.fd));
  }
  by_ring_.erase(found);
  close_in_background(std::move(descriptors));
}

void BufferTable::drop_all_unheld() {
  for (auto next = by_ring_.begin(); next != by_ring_.end();) {
    drop_if_unheld((next++)->first);
  }
}

void BufferTable::count(const shm::MemoryPart& part, int sign) noexcept {
  const auto one = static_cast<std::uint64_t>(sign);
  const bool is_channel = part.index == 0 && (part.anchor.event_flags & shm::kIsChannel) != 0;
  usage_ += {one, one * part.bytes, is_channel ? one : 0};
}

}  // namespace evring::daemon
