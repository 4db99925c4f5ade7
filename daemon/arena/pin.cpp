#include "daemon/arena/pin.hpp"

#include <unistd.h>

#include "shm/ring.hpp"
#include "shm/tenancy.hpp"

namespace evring::daemon {
namespace {

std::uint64_t latest_sequence(const shm::Ring& ring, std::uint64_t base) noexcept {
  return std::clamp(ring.read.load(), base, base + shm::kMaxPosition - 1) - base;
}

RingSummary summary_of(const shm::RingRef& ring, std::uint64_t base) noexcept {
  const bool is_intact = ring->phase.load() == shm::kIntact;
  const std::uint64_t pending =
      is_intact ? shm::count_unfinished(*ring, base, base + latest_sequence(*ring, base)) : 0;
  const bool is_in_use =
      pending != 0 || (ring->daemon_holds.load() & shm::kKept) != 0 || !ring.holders().empty();
  return {is_in_use, is_in_use && is_intact && (ring->notes.load() & shm::kHasName) != 0, pending};
}

}  // namespace

RingSummary summary_of(const shm::RingRef& ring) noexcept {
  const std::uint64_t base = shm::base_of(*ring);
  return base < shm::kMaxPosition && shm::has_event(*ring, base) ? summary_of(ring, base)
                                                                 : RingSummary{};
}

Pin::Pin(HostedArena& arena, std::uint32_t index) : arena_(&arena), ring_(arena.ring(index)) {
  arena.in_use = true;
  if (arena.pins[index]++ == 0) {
    ring_->daemon_holds.fetch_or(shm::kPinned);
  }
}

Pin::~Pin() {
  const auto count = arena_->pins.find(ring_.index());
  if (--count->second == 0) {
    arena_->pins.erase(count);
    ring_->daemon_holds.fetch_and(~shm::kPinned);
  }
}

Pin& Pin::operator=(Pin other) noexcept {
  std::swap(arena_, other.arena_);
  std::swap(ring_, other.ring_);
  std::swap(base_, other.base_);
  return *this;
}

std::optional<Pin> Pin::current(HostedArena& arena, std::uint32_t index) {
  if (index >= arena.leases.rings()) {
    return std::nullopt;
  }
  Pin pin(arena, index);
  pin.base_ = shm::secure(*pin.ring_);
  if (pin.base_ >= shm::kMaxPosition || !shm::has_event(*pin.ring_, pin.base_)) {
    return std::nullopt;
  }
  return pin;
}

std::optional<Pin> Pin::exactly(HostedArena& arena, std::uint32_t index, std::uint64_t base) {
  std::optional<Pin> pin = current(arena, index);
  return pin && pin->base_ == base ? pin : std::nullopt;
}

std::optional<Pin> Pin::new_event(HostedArena& arena, std::uint32_t index, std::uint64_t group) {
  if (arena.pins.contains(index)) {
    return std::nullopt;
  }
  Pin pin(arena, index);
  const std::uint64_t base =
      shm::try_create(pin.ring_, shm::kNoClient,
                      {.creator_pid = static_cast<std::uint32_t>(getpid()), .group = group});
  if (base == 0) {
    return std::nullopt;
  }
  pin.base_ = base;
  return pin;
}

shm::Handle Pin::handle() const noexcept {
  return {ring_.arena().id(), ring_.index(), ring_->flags.load(), base_};
}

std::uint64_t Pin::sequence() const noexcept { return latest_sequence(*ring_, base_); }
std::uint64_t Pin::pending() const noexcept { return summary_of(ring_, base_).pending; }
bool Pin::is_in_use() const noexcept { return summary_of(ring_, base_).is_in_use; }

}  // namespace evring::daemon
