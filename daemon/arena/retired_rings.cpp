#include "daemon/arena/retired_rings.hpp"

#include <algorithm>

namespace evring::daemon {
namespace {

using namespace std::chrono_literals;

// How long a stream can be held up by a signal that a late write has lowered.
constexpr auto kLongestHoldUp = 100ms;
// Between looks, in an arena that is not in use, and so has no stream.
constexpr auto kLongestPause = 30s;
// A look takes about a twentieth of this for each ring.
constexpr auto kPausePerRing = 5us;
constexpr auto kShortestRetirement = 60s;

}  // namespace

void RetiredRings::add(const shm::RingRef& ring, std::uint64_t base, shm::SlotSet landed,
                       Instant now) {
  if (indices_.insert(ring.index()).second) {
    oldest_first_.push_back({ring, base, landed, now});
    next_look_ = std::min(next_look_, next_look(now, kLongestHoldUp));
  }
}

Instant RetiredRings::poll(Instant now, bool is_arena_in_use) {
  if (now < next_look_) {
    return next_look_;
  }
  for (Retired& each : oldest_first_) {
    each.landed |= shm::raise_signals(*each.ring);
  }
  std::erase_if(oldest_first_, [this](const Retired& each) {
    const bool is_over = shm::have_all_writes_landed(*each.ring, each.base, each.landed);
    if (is_over) {
      give_back(each);
    }
    return is_over;
  });
  while (size() > most_kept_ && now - oldest_first_.front().since >= kShortestRetirement) {
    give_back(oldest_first_.front());
    oldest_first_.pop_front();
  }
  next_look_ =
      empty() ? base::kNever : next_look(now, is_arena_in_use ? kLongestHoldUp : kLongestPause);
  return next_look_;
}

Instant RetiredRings::next_look(Instant now, base::Nanos longest) const noexcept {
  const base::Nanos pause = kPausePerRing * std::ssize(oldest_first_);
  return std::max(next_poll(oldest_first_.back().since, now, longest),
                  now + std::min<base::Nanos>(pause, kLongestHoldUp));
}

void RetiredRings::give_back(const Retired& retired) {
  retired.ring->daemon_holds.fetch_and(~shm::kRetired);
  indices_.erase(retired.ring.index());
}

}  // namespace evring::daemon
