#include "client/session/wait_report.hpp"

#include <algorithm>

#include "base/generation.hpp"
#include "shm/ring.hpp"
#include "shm/waiter.hpp"

namespace evring::client {
namespace {

constexpr std::size_t kEntries = std::size_t{2} * shm::kBlockSize;
constexpr std::size_t kKeptForThreads = 32;

// It needs no hold: signals only rise, also across events, and a break raises them.
bool is_released(const WaitReport::Wait& wait) noexcept {
  return wait.ring->signals[shm::slot_of(wait.position)].load() >= wait.position;
}

void forget_released(std::vector<WaitReport::Wait>& waits) {
  std::erase_if(waits, [](const auto& wait) { return is_released(wait); });
}

}  // namespace

WaitReport::WaitReport(const ClientSlot& slot)
    : slot_(slot), generation_(base::Generation::current()) {}

void WaitReport::lease() {
  const std::vector<std::uint32_t> waiters = slot_.lease(shm::Resource::kWaiters, kEntries);
  const std::scoped_lock lock(free_mutex_);
  for (const std::uint32_t index : waiters) {
    free_.push_back(&slot_.arena.waiter(index));
  }
}

void WaitReport::report(Place& place, Who who, const Wait& wait) noexcept {
  if (place.is_reported()) {
    return;
  }
  const bool was_counted = std::exchange(place.owner_, this) != nullptr;
  std::unique_lock lock(free_mutex_);
  if (free_.size() <= (who == Who::kThread || who == Who::kThreadOr ? 0 : kKeptForThreads)) {
    slot_.shared().unshown_waits += was_counted ? 0 : 1;
    return;
  }
  place.waiter_ = free_.back();
  free_.pop_back();
  lock.unlock();
  shm::post_wait(
      slot_.arena, *place.waiter_,
      {.kind = who == Who::kStream ? shm::kStreamWaiter : shm::kHostWaiter,
       .ring = wait.ring_index,
       .base = wait.base,
       .position = wait.position,
       .since = wait.since,
       .flags = who == Who::kThreadOr || who == Who::kAlternative ? shm::kOneOfSeveral : 0});
  if (was_counted) {
    --slot_.shared().unshown_waits;
  }
}

void WaitReport::vacate(shm::Waiter* waiter) noexcept {
  if (generation_ != base::Generation::current()) [[unlikely]] {
    return;  // The interrupt check has forked, and the entry is the parent's.
  }
  if (waiter == nullptr) {
    --slot_.shared().unshown_waits;
    return;
  }
  shm::clear_wait(*waiter);
  const std::scoped_lock lock(free_mutex_);
  free_.push_back(waiter);  // This cannot throw: the vector once held them all.
}

void WaitReport::make_room() {
  forget_released(noted_);
  noted_.reserve(std::max(2 * noted_.size(), kEntries));
}

bool WaitReport::report_stream_waits() {
  std::erase_if(reported_streams_, [](const auto& each) { return is_released(each.first); });
  reported_streams_.reserve(kEntries);
  const std::scoped_lock lock(noted_mutex_);
  forget_released(noted_);
  const base::Instant now = base::Clock::now();
  for (Wait& wait : noted_) {
    wait.since = wait.since == base::Instant{} ? now : wait.since;
  }
  auto next = noted_.begin();
  for (; next != noted_.end(); ++next) {
    report(first_unreported_stream_, Who::kStream, *next);
    if (!first_unreported_stream_.is_reported()) {
      break;
    }
    reported_streams_.emplace_back(*next, std::exchange(first_unreported_stream_, {}));
  }
  noted_.erase(noted_.begin(), next);
  if (noted_.empty()) {
    first_unreported_stream_ = {};
  }
  return !noted_.empty() || !reported_streams_.empty();
}

}  // namespace evring::client
