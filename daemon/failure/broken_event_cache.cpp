#include "daemon/failure/broken_event_cache.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

constexpr std::size_t kMaxBrokenEvents = 1024;

}  // namespace

void BrokenEvent::require_completed(std::uint64_t sequence) const {
  const std::uint64_t position = event.handle.base + std::min(sequence, shm::kMaxPosition);
  if (sequence == 0 || done[shm::slot_of(position)] < position) {
    const shm::Report report = event.failure.value_or(shm::Report{});
    base::fail(report.cause, "event \"", event.name, "\" has broken: ", shm::describe(report));
  }
}

void BrokenEventCache::remember(const Pin& event) {
  const shm::Notes* notes = shm::notes_with(event.ring(), shm::kHasName);
  if (notes == nullptr) {
    return;
  }
  BrokenEvent broken{view_of(event)};
  const std::string name = broken.event.name = shm::load_text(notes->name.words);
  for (std::uint32_t slot = 0; slot < shm::kSlots; ++slot) {
    broken.done[slot] = shm::settle(*event.ring(), slot);
  }
  entries_.insert_or_assign(name, Entry{std::move(broken), ++written_});
  if (entries_.size() > kMaxBrokenEvents) {
    entries_.erase(
        std::ranges::min_element(entries_, {}, [](const auto& each) { return each.second.order; }));
  }
}

const BrokenEvent* BrokenEventCache::find(const std::string& name) const {
  const auto found = entries_.find(name);
  return found != entries_.end() ? &found->second.broken : nullptr;
}

}  // namespace evring::daemon
