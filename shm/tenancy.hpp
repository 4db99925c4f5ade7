// Which event a ring carries: opening it, and reusing the ring for a new one.
//
// A *hold* is a client's bit among the ring's holders, or a bit of Ring::daemon_holds.
//
// An opener sets its hold and then reads the tag. A creator sets kReusing in the tag and then
// reads the holds. So at least one of them sees the other, and the creator gives way. Creators keep
// each other out by their holds, so a lease only says where to look and can be taken away.
#pragma once

#include <cstdint>

#include "shm/arena.hpp"

namespace evring::shm {

// The base of the ring's event. Without a hold the answer may be out of date at once.
inline std::uint64_t base_of(const Ring& ring) noexcept { return ring.tag.load() & ~kReusing; }

// Call after setting a hold. It stops any reuse that is under way, and returns the base, which the
// ring then keeps for as long as that hold is set.
inline std::uint64_t secure(Ring& ring) noexcept {
  const std::uint64_t tag = ring.tag.load();
  return (tag & kReusing) == 0 ? tag : ring.tag.fetch_and(~kReusing) & ~kReusing;
}

// False if the ring has never had an event, or a creator is halfway through making one.
inline bool has_event(const Ring& ring, std::uint64_t base) noexcept {
  return base != 0 && position_in(ring.write.load()) >= base;
}

// Whether the ring has a holder, a pending record or a break to come. Only a hint without a hold.
bool is_occupied(const RingRef& ring) noexcept;

struct NewEvent {
  std::uint32_t flags = 0;
  std::uint32_t creator_pid = 0;
  std::uint64_t group = 0;
};

// Puts a new event on the ring and returns its base, or 0 if the ring is occupied. The caller has
// just set its hold, for this alone: `client`'s, or kPinned if that is kNoClient.
std::uint64_t try_create(const RingRef& ring, std::uint32_t client, const NewEvent& event) noexcept;

}  // namespace evring::shm
