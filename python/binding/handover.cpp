#include "python/binding/handover.hpp"

#include <list>
#include <new>
#include <string>

#include "python/binding/duties.hpp"
#include "python/binding/fence.hpp"

namespace evring::python {
namespace {

constexpr std::size_t kMostKept = 4096;

struct Kept {
  Fence latest_when_dropped;
  std::string name;

  [[nodiscard]] bool has_arrived() const noexcept {
    const auto [event, sequence] = latest_when_dropped.native;
    std::uint64_t latest = 0;
    return evring_event_latest(event, &latest) != EVRING_OK || latest != sequence;
  }
};

// Oldest first. Never destroyed, since daemon threads outlive static objects.
auto& kept = *new std::list<Kept>;

}  // namespace

void Handover::after_fork_in_child() noexcept {
  first_epoch_ = epoch_;
  kept.clear();
}

bool Handover::give_up(const char* name) noexcept {
  return kept.remove_if([&](const Kept& each) { return name == nullptr || each.name == name; }) > 0;
}

void Handover::keep(evring_event* event) noexcept {
  while (!kept.empty() && kept.front().has_arrived()) {
    kept.pop_front();
  }
  evring_event_info info{};
  info.size = sizeof info;
  if (evring_event_get_info(event, &info) != EVRING_OK || info.finished) {
    return;
  }
  // Whoever drops a named event expects the name to go, and a record is what most receivers want.
  if ((info.sequence != 0 || info.name[0] != '\0') && !is_in_process_method("start")) {
    return;
  }
  try {
    kept.push_back({Fence(event, info.sequence), info.name});
  } catch (const std::bad_alloc&) {
    return;  // It still lasts until its ring is reused.
  }
  if (kept.size() > kMostKept) {
    kept.pop_front();
  }
}

}  // namespace evring::python
