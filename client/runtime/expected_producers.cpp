#include "client/runtime/expected_producers.hpp"

#include "client/session/session.hpp"

namespace evring::client {
namespace {

// For a worker that has no pidfd, or may have libevring 0.1, which rings no bell.
constexpr auto kPollPeriod = std::chrono::milliseconds(20);
// Otherwise only a break goes unannounced, and the stand-in then merely holds the ring for longer.
constexpr auto kLongestHold = std::chrono::milliseconds(1000);

}  // namespace

void ExpectedProducers::add(Hold& hold, pid_t worker) {
  const std::scoped_lock lock(mutex_);
  if (!added_) {
    added_ = base::open_eventfd();
  }
  ends_.start();
  declarations_.start();
  if (const base::Futex* bell = &hold.session->slot.shared().producer_bell;
      std::ranges::count(bells_, bell) == 0) {
    bells_.push_back(bell);
    base::futex_ring(new_bell_);
  }
  Listing* listing = listings_.find([](const Listing& each) { return each.load() == kVacant; });
  if (listing == nullptr) {
    listing = &listings_.emplace(kVacant);
  }
  Entry& entry = entries_.emplace_back(hold, worker);
  if (const int fd = entry.stand_in.worker().fd(); fd >= 0) {
    listing->store(fd);
    entry.listed.reset(listing);
  }
  eventfd_write(added_.get(), 1);
  // Now, since the caller may be about to reap a worker that has ended, and its status with it.
  if (entry.stand_in.is_relieved()) {
    entries_.pop_back();
  }
}

void ExpectedProducers::await_end() {
  std::unique_lock lock(mutex_);
  base::reset_eventfd(added_.get());
  polled_.assign({{added_.get(), POLLIN, 0}});
  bool must_poll = false;
  for (const Entry& entry : entries_) {
    polled_.push_back({entry.stand_in.worker().fd(), POLLIN, 0});
    must_poll = must_poll || !entry.stand_in.is_news_announced();
  }
  lock.unlock();
  const auto timeout = static_cast<int>((must_poll ? kPollPeriod : kLongestHold).count());
  poll(polled_.data(), polled_.size(), polled_.size() == 1 ? -1 : timeout);
  dismiss_relieved();
}

void ExpectedProducers::await_declaration() {
  std::unique_lock lock(mutex_);
  awaited_.clear();
  for (const base::Futex* bell : bells_) {
    awaited_.push_back({bell, bell->load()});
  }
  awaited_.push_back({&new_bell_, new_bell_.load()});
  lock.unlock();
  dismiss_relieved();
  base::futex_wait_any(awaited_, base::kNever);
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
  added_.reset();
  listings_.for_each([](Listing& listing) {
    if (const int fd = listing.exchange(kVacant); fd != kVacant) {
      close(fd);
    }
  });
}

}  // namespace evring::client
