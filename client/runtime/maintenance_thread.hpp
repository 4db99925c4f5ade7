#pragma once

#include <mutex>

#include "base/append_list.hpp"
#include "base/futex.hpp"
#include "base/thread.hpp"
#include "client/guard/stream_guard.hpp"
#include "client/runtime/fault_detector.hpp"
#include "client/session/session.hpp"

namespace evring::client {

// The thread `evring-maintain`, which looks in on this process's GPU work about every 100 ms. It
// finds faults, lets go of the deadlines of finished waits, and reports the waits that last. Once
// there has been none of those for a second, it sleeps until it is roused.
class MaintenanceThread {
 public:
  MaintenanceThread(const base::AppendList<Session>& sessions, const StreamGuard& guard,
                    FaultDetector& faults)
      : sessions_(sessions), guard_(guard), faults_(faults) {}

  void start() { thread_.start(); }

  // Call once new work is where a round would find it. The thread makes one more round after it has
  // set the flag, so either that finds the work or this finds the flag.
  void rouse() noexcept {
    if (is_dormant_.load() != 0) [[unlikely]] {
      is_dormant_.store(0);
      base::futex_wake_one(is_dormant_);
    }
  }

  // At exit, before the driver tears itself down.
  void stop();

 private:
  void make_round_and_sleep();
  // Returns whether anything is left to look in on.
  bool make_round();

  const base::AppendList<Session>& sessions_;
  const StreamGuard& guard_;
  FaultDetector& faults_;
  base::Futex is_dormant_ = 0;
  base::Instant last_busy_;
  std::timed_mutex in_round_;
  base::RepeatingThread thread_{"evring-maintain", [this] { make_round_and_sleep(); }};
};

}  // namespace evring::client
