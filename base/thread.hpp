#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/error.hpp"

namespace evring::base {

// Starts a detached thread that takes none of the application's signals.
void start_background_thread(const char* name, auto body) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  int error = 0;
  try {
    std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    }).detach();
  } catch (const std::system_error& failure) {
    error = failure.code().value();
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error != 0) {
    fail_system(error, "start a thread");
  }
}

// A background thread that starts on first need, and then calls `step` until it is stopped. It is
// never joined, so once it has started, it and what `step` uses must last as long as the process.
class RepeatingThread {
 public:
  RepeatingThread(const char* name, std::function<void()> step)
      : name_(name), step_(std::move(step)) {}

  void start() {
    const std::scoped_lock lock(mutex_);
    if (!has_started_) {
      start_background_thread(name_, [this] { run(); });
      has_started_ = true;
    }
  }

  // A step that is under way goes on.
  void stop() noexcept { is_stopped_.store(true); }
  [[nodiscard]] bool is_stopped() const noexcept { return is_stopped_.load(); }

 private:
  void run() const {
    while (!is_stopped()) {
      try {
        step_();
      } catch (const std::exception&) {  // Out of memory, most likely, which may pass.
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    }
  }

  const char* const name_;
  const std::function<void()> step_;
  std::mutex mutex_;
  bool has_started_ = false;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace evring::base
