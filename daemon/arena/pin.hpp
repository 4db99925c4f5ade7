// The two ways in which the daemon looks at an event: with a hold on its ring, and without.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "daemon/arena/hosted_arena.hpp"
#include "shm/handle.hpp"

namespace evring::daemon {

// The state of a ring's event, read without a Pin, so it may be out of date at once. Status
// displays use this: a Pin marks its arena as in use, so polling with Pins would keep an idle arena
// for ever.
struct RingSummary {
  bool is_in_use = false;
  bool is_named = false;
  std::uint64_t pending = 0;  // Records.
};
RingSummary summary_of(const shm::RingRef& ring) noexcept;

// The daemon's hold on a ring. While it lasts the ring carries the same event.
class Pin {
 public:
  // Nothing if `index`, which may come from the arena, is out of bounds or carries no event.
  static std::optional<Pin> current(HostedArena& arena, std::uint32_t index);

  // Nothing unless the ring still carries the event with this base.
  static std::optional<Pin> exactly(HostedArena& arena, std::uint32_t index, std::uint64_t base);

  // Nothing if the ring is occupied.
  static std::optional<Pin> new_event(HostedArena& arena, std::uint32_t index, std::uint64_t group);

  Pin(const Pin& other) : Pin(*other.arena_, other.ring_.index()) { base_ = other.base_; }
  Pin& operator=(Pin other) noexcept;
  ~Pin();

  [[nodiscard]] HostedArena& arena() const noexcept { return *arena_; }
  [[nodiscard]] const shm::RingRef& ring() const noexcept { return ring_; }
  [[nodiscard]] std::uint64_t base() const noexcept { return base_; }
  [[nodiscard]] shm::Handle handle() const noexcept;

  // The latest record, and how many up to it are pending.
  [[nodiscard]] std::uint64_t sequence() const noexcept;
  [[nodiscard]] std::uint64_t pending() const noexcept;

  [[nodiscard]] bool is_broken() const noexcept { return ring_->phase.load() != shm::kIntact; }
  [[nodiscard]] bool is_kept() const noexcept {
    return (ring_->daemon_holds.load() & shm::kKept) != 0;
  }
  // Whether the event is held, other than by Pins, or has a pending record.
  [[nodiscard]] bool is_in_use() const noexcept;

  // Orders events within a domain.
  using Key = std::tuple<const HostedArena*, std::uint32_t, std::uint64_t>;
  [[nodiscard]] Key key() const noexcept { return {arena_, ring_.index(), base_}; }

 private:
  Pin(HostedArena& arena, std::uint32_t index);

  HostedArena* arena_;
  shm::RingRef ring_;
  std::uint64_t base_ = 0;
};

}  // namespace evring::daemon
