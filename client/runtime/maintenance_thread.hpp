#pragma once

#include <mutex>

#include "base/append_list.hpp"
#include "base/thread.hpp"
#include "client/runtime/fault_detector.hpp"
#include "client/session/session.hpp"

namespace evring::client {

// The thread `evring-maintain`, which looks in on this process's GPU work about every 100 ms. It
// finds faults, lets go of the deadlines of finished waits, and reports the waits that last.
class MaintenanceThread {
 public:
  MaintenanceThread(const base::AppendList<Session>& sessions, FaultDetector& faults)
      : sessions_(sessions), faults_(faults) {}

  void start() { thread_.start(); }
  // At exit, before the driver tears itself down.
  void stop();

 private:
  void make_round();

  const base::AppendList<Session>& sessions_;
  FaultDetector& faults_;
  std::timed_mutex in_round_;
  base::RepeatingThread thread_{"evring-maintain", [this] { make_round(); }};
};

}  // namespace evring::client
