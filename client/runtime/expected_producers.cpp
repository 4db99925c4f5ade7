#include "client/runtime/expected_producers.hpp"

namespace evring::client {
namespace {

// How late the close of a worker can take effect if it comes right after its declaration.
constexpr auto kReviewPeriod = std::chrono::milliseconds(20);

}  // namespace

void ExpectedProducers::add(Hold& hold, pid_t worker) {
  thread_.start();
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
  added_.notify_one();
  // Now, since the caller may be about to reap a worker that has ended, and its status with it.
  if (entry.stand_in.is_relieved()) {
    entries_.pop_back();
  }
}

void ExpectedProducers::sleep_and_review() {
  std::unique_lock lock(mutex_);
  added_.wait(lock, [this] { return !entries_.empty(); });
  polled_.clear();
  for (const Entry& entry : entries_) {
    polled_.push_back({entry.stand_in.worker().fd(), POLLIN, 0});
  }
  lock.unlock();
  poll(polled_.data(), polled_.size(), kReviewPeriod.count());
  dismiss_relieved();
}

void ExpectedProducers::dismiss_relieved() {
  const std::scoped_lock lock(mutex_);
  entries_.remove_if([](Entry& entry) { return entry.stand_in.is_relieved(); });
}

void ExpectedProducers::abandon() {
  dismiss_relieved();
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
