#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "daemon/arena/event_view.hpp"

namespace evring::daemon {

// A copy of a broken event's final state, which outlasts the reuse of its ring.
struct BrokenEvent {
  EventView event;
  std::array<std::uint64_t, shm::kSlots> done{};  // The last position completed on each slot.

  // Throws the event's failure unless that record had completed. It always throws for sequence 0.
  void require_completed(std::uint64_t sequence) const;
};

// A break frees an event's name and the daemon's hold. But a script that has made the event with
// CreateEvent may start to wait only afterwards, and must still learn the outcome. So this
// remembers the latest such events by name, until the name is deleted or given to another.
class BrokenEventCache {
 public:
  // Call for a kept event whose waiters have just been released.
  void remember(const Pin& event);

  [[nodiscard]] const BrokenEvent* find(const std::string& name) const;

  // Returns whether the name was remembered.
  bool erase(const std::string& name) { return entries_.erase(name) != 0; }

 private:
  struct Entry {
    BrokenEvent broken;
    std::uint64_t order;
  };

  std::map<std::string, Entry> entries_;
  std::uint64_t written_ = 0;
};

}  // namespace evring::daemon
