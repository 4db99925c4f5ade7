#pragma once

#include <unistd.h>

#include <atomic>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace evring::base {

// Lets a language's runtime end one blocked call, as Python must for Ctrl-C. A signal may go to
// another thread, or come just before the sleep, so the runtime is also asked now and then.
class Interruption {
 public:
  using Check = bool (*)();
  // Installs the function that says whether to interrupt, and returns the previous one.
  static Check set_check(Check check) noexcept { return check_.exchange(check); }

  explicit Interruption(Instant start) noexcept
      : due_(check_.load() != nullptr ? start + kPeriod : kNever) {}

  // The caller must not sleep beyond this.
  [[nodiscard]] Instant due() const noexcept { return due_; }

  // Whether to end the call. The check may run any code, this library's included, so the caller
  // must hold no lock. If the check forks, this throws in the child, which holds none of the events
  // that the call was using.
  bool is_wanted(bool was_signalled = false) {
    const Check check = check_.load();
    if (check == nullptr) {
      due_ = kNever;
      return false;
    }
    const Instant now = Clock::now();
    if (!was_signalled && now < due_) {
      return false;
    }
    due_ = now + kPeriod;
    const pid_t caller = getpid();
    const bool is_wanted = check();
    if (getpid() != caller) {
      fail(Code::kInvalidArgument,
           "the call belongs to the process that this one was forked from; make it again");
    }
    return is_wanted;
  }

 private:
  static constexpr auto kPeriod = std::chrono::milliseconds(100);
  static inline constinit std::atomic<Check> check_ = nullptr;

  Instant due_;
};

}  // namespace evring::base
