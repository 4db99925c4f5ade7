#include "client/event/poller.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <vector>

#include "client/session/journal.hpp"

namespace evring::client {

void when_done(Watcher& watcher, const Fence& fence, Watcher::Key key, IfOver if_over,
               OnDone on_done) {
  const std::optional<Record> record = fence.event->locate(fence.sequence);
  if (!record && if_over == IfOver::kCallAtOnce) {
    on_done(std::nullopt);
    return;
  }
  if (!record) {
    watcher.post([on_done = std::move(on_done)] { on_done(std::nullopt); });
    return;
  }
  journal(JournalStep::kHostWaitBegun, *record);
  const Watcher::Action report = [event = fence.event->share(), record = *record,
                                  on_done = std::move(on_done)](shm::Outcome outcome) {
    journal(JournalStep::kHostWaitEnded, record);
    on_done(outcome == shm::Outcome::kCompleted ? std::nullopt
                                                : std::optional(shm::report_of(record.ring())));
  };
  if (const shm::Outcome outcome = record->outcome();
      outcome != shm::Outcome::kPending && if_over == IfOver::kCallAtOnce) {
    report(outcome);
  } else {
    watcher.add(*record, key, report);
  }
}

Poller::Poller(Watcher* watcher, StreamGuard& guard)
    : watcher_(watcher != nullptr ? *watcher : own_watcher_.emplace()),
      guard_(guard),
      fd_(own_watcher_ ? -1
                       : base::checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "open an eventfd")) {
}

void Poller::add(const Fence& fence, std::uint64_t tag) {
  fence.event->locate(fence.sequence);  // Throws for a fence that can have no outcome.
  std::unique_lock lock(mutex_);
  const std::uint64_t serial = added_++;
  awaited_.emplace(tag, serial);
  lock.unlock();
  when_done(watcher_, fence, {this, tag},
            own_watcher_ ? IfOver::kLeaveToWatcher : IfOver::kCallAtOnce,
            [self = shared_from_this(), tag, serial](const auto& failure) {
              self->push(serial, {tag, failure});
            });
}

void Poller::push(std::uint64_t serial, const Finished& finished) {
  const std::scoped_lock lock(mutex_);
  if (awaited_.erase({finished.tag, serial}) != 0) {
    finished_.push_back(finished);
    if (fd_ && finished_.size() == 1) {
      eventfd_write(fd(), 1);
    }
  }
}

void Poller::remove(std::optional<std::uint64_t> tag) {
  // Under the lock, or this could cancel a fence that another thread has just added to `awaited_`.
  const std::scoped_lock lock(mutex_);
  watcher_.cancel(this, tag);
  awaited_.erase(awaited_.lower_bound({tag.value_or(0), 0}),
                 awaited_.upper_bound({tag.value_or(UINT64_MAX), UINT64_MAX}));
  std::erase_if(finished_,
                [&](const Finished& each) { return each.tag == tag.value_or(each.tag); });
  clear_fd_if_empty();
}

std::size_t Poller::take(std::span<evring_completion> completions) {
  std::unique_lock lock(mutex_);
  const auto end = finished_.begin() + std::min(std::ssize(completions), std::ssize(finished_));
  const std::vector<Finished> taken(finished_.begin(), end);
  finished_.erase(finished_.begin(), end);
  clear_fd_if_empty();
  lock.unlock();
  std::ranges::transform(taken, completions.begin(), [this](const Finished& each) {
    if (!each.failure) {
      return evring_completion{each.tag, EVRING_OK};
    }
    guard_.note_told(*each.failure);
    return evring_completion{each.tag, static_cast<evring_status>(each.failure->cause)};
  });
  return taken.size();
}

void Poller::wait() {
  const auto is_empty = [this] {
    const std::scoped_lock lock(mutex_);
    return finished_.empty();
  };
  for (Watcher& watcher = own_watcher(); !std::exchange(is_woken_, false) && is_empty();) {
    watcher.act_or_sleep();
  }
}

void Poller::wake() {
  own_watcher().post([this] { is_woken_ = true; });
}

Watcher& Poller::own_watcher() {
  if (!own_watcher_) {
    base::fail(base::Code::kInvalidArgument,
               "the poller is not from evring_poller_create_blocking()");
  }
  return *own_watcher_;
}

void Poller::clear_fd_if_empty() const noexcept {
  if (eventfd_t ignored = 0; fd_ && finished_.empty()) {
    eventfd_read(fd(), &ignored);
  }
}

}  // namespace evring::client
