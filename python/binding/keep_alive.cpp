#include "python/binding/keep_alive.hpp"

#include <list>
#include <new>
#include <string>

#include "python/binding/event_ref.hpp"
#include "python/binding/exit_obligations.hpp"

namespace evring::python {
namespace {

constexpr std::size_t kMostKept = 4096;

// An event that Python has dropped, and whose receiver may not have opened it yet.
struct Kept {
  EventRef event;
  std::uint64_t sequence;  // Of its latest record, when it was dropped.
  std::string name;

  // Whether it has been recorded on or has broken since.
  [[nodiscard]] bool is_no_longer_needed() const noexcept {
    std::uint64_t latest = 0;
    return evring_event_latest(event, &latest) != EVRING_OK || latest != sequence;
  }
};

// Oldest first. Never destroyed, since daemon threads outlive static objects.
auto& kept = *new std::list<Kept>;

}  // namespace

void KeepAlive::after_fork_in_child() noexcept {
  forks_at_start_ = forks_;
  kept.clear();
}

bool KeepAlive::give_up(const char* name) noexcept {
  return kept.remove_if([&](const Kept& each) { return name == nullptr || each.name == name; }) > 0;
}

void KeepAlive::keep(evring_event* event) noexcept {
  while (!kept.empty() && kept.front().is_no_longer_needed()) {
    kept.pop_front();
  }
  evring_event_info info{};
  info.size = sizeof info;
  if (evring_event_get_info(event, &info) != EVRING_OK || info.finished) {
    return;
  }
  // A named event is not kept, since whoever drops one expects its name to go. Nor is one with a
  // record, whose receiver most likely only waits. But Process.start() drops its arguments unasked,
  // so those are always kept.
  if ((info.sequence != 0 || info.name[0] != '\0') && !is_in_process_method("start")) {
    return;
  }
  try {
    kept.push_back({EventRef(event), info.sequence, info.name});
  } catch (const std::bad_alloc&) {
    return;  // It still lasts until its ring is reused.
  }
  if (kept.size() > kMostKept) {
    kept.pop_front();
  }
}

}  // namespace evring::python
