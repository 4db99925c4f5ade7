#include "client/runtime/expected_producers.hpp"

namespace evring::client {
namespace {

// How late the close of a worker can take effect if it comes right after its declaration.
constexpr auto kReviewPeriod = std::chrono::milliseconds(20);

}  // namespace

void ExpectedProducers::add(Hold& hold, pid_t worker) {
  const std::scoped_lock lock(mutex_);
  Listing* listing = listings_.find([](const Listing& each) { return each.load() == kVacant; });
  if (listing == nullptr) {
    listing = &listings_.emplace(kVacant);
  }
  Entry& entry = entries_.emplace_back(hold, worker);
  if (const int fd = entry.stand_in.worker().fd(); fd >= 0) {
    listing->store(fd);
    entry.listed.reset(listing);
  }
  next_review_ = std::min(next_review_, base::Clock::now() + kReviewPeriod);
  on_added_();
  // Now, since the caller may be about to reap a worker that has ended, and its status with it.
  if (entry.stand_in.is_relieved()) {
    entries_.pop_back();
  }
}

base::Instant ExpectedProducers::add_descriptors_to(std::vector<pollfd>& polled) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    for (const Entry& entry : entries_) {
      polled.push_back({entry.stand_in.worker().fd(), POLLIN, 0});
    }
  } catch (const std::bad_alloc&) {  // The next review finds the others.
  }
  return next_review_;
}

void ExpectedProducers::review() noexcept {
  const std::scoped_lock lock(mutex_);
  entries_.remove_if([](Entry& entry) {
    try {
      return entry.stand_in.is_relieved();
    } catch (const std::bad_alloc&) {
      return false;
    }
  });
  next_review_ = entries_.empty() ? base::kNever : base::Clock::now() + kReviewPeriod;
}

void ExpectedProducers::abandon() noexcept {
  review();
  const std::scoped_lock lock(mutex_);
  entries_.clear();
}

void ExpectedProducers::close_inherited_descriptors() noexcept {
  listings_.for_each([](Listing& listing) {
    if (const int fd = listing.exchange(kVacant); fd != kVacant) {
      close(fd);
    }
  });
}

}  // namespace evring::client
