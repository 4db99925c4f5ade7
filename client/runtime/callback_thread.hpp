#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "base/futex.hpp"
#include "base/thread.hpp"

namespace evring::client {

// The thread `evring-callback`, which runs the application's callbacks one at a time. They may
// block, so they share it with nothing else.
class CallbackThread {
 public:
  // Call before post(), which has nobody to tell if the thread cannot start.
  void start() { thread_.start(); }

  void post(std::function<void()> callback) {
    std::unique_lock lock(mutex_);
    callbacks_.push_back(std::move(callback));
    lock.unlock();
    base::futex_ring(posted_);
  }

  // At exit, before the application's static objects go.
  void stop() noexcept { thread_.stop(); }

 private:
  void run_or_sleep() {
    const std::uint32_t posted = posted_.load();
    std::unique_lock lock(mutex_);
    const std::vector<std::function<void()>> due = std::exchange(callbacks_, {});
    lock.unlock();
    for (const auto& callback : due) {
      callback();
    }
    if (due.empty()) {
      base::futex_wait(posted_, posted, base::kNever);
    }
  }

  base::Futex posted_ = 0;
  std::mutex mutex_;
  std::vector<std::function<void()>> callbacks_;
  base::RepeatingThread thread_{"evring-callback", [this] { run_or_sleep(); }};
};

}  // namespace evring::client
