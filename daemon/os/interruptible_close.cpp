#include "daemon/os/interruptible_close.hpp"

#include <csignal>
#include <ctime>

#include "base/clock.hpp"
#include "base/linux.hpp"

namespace evring::daemon {
namespace {

// A timer that signals the thread that made it. If the kernel has none to spare, it does nothing.
class SignalTimer {
 public:
  SignalTimer() noexcept {
    struct sigaction action{};
    action.sa_handler = [](int) {};
    action.sa_flags = SA_RESTART;
    sigaction(SIGRTMIN, &action, nullptr);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);

    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGRTMIN;
    // Not every glibc has sigev_notify_thread_id.
    event._sigev_un._tid = static_cast<pid_t>(base::thread_id());
    exists_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
  }

  SignalTimer(const SignalTimer&) = delete;
  SignalTimer& operator=(const SignalTimer&) = delete;

  ~SignalTimer() {
    if (exists_) {
      timer_delete(timer_);
    }
  }

  // 0 stops it.
  void repeat(base::Nanos period) const noexcept {
    const itimerspec schedule{base::to_timespec(period), base::to_timespec(period)};
    if (exists_) {
      timer_settime(timer_, 0, &schedule, nullptr);
    }
  }

 private:
  timer_t timer_{};
  bool exists_ = false;
};

const SignalTimer& timer_of_this_thread() noexcept {
  thread_local const SignalTimer timer;
  return timer;
}

}  // namespace

InterruptibleClose::InterruptibleClose() noexcept {
  timer_of_this_thread().repeat(std::chrono::microseconds(250));
}

InterruptibleClose::~InterruptibleClose() { timer_of_this_thread().repeat({}); }

}  // namespace evring::daemon
