#pragma once

#include <string>

#include "base/fd.hpp"

namespace evring::base {

// Tells whether another process is in a frozen cgroup, which is how schedulers suspend a job. /proc
// shows such a process as merely sleeping.
class Freezer {
 public:
  Freezer() = default;
  // `process` is the folder of a process or a thread in /proc.
  explicit Freezer(const std::string& process);

  [[nodiscard]] bool is_frozen() const;

  // A descriptor with POLLPRI once the answer may have changed, or -1.
  [[nodiscard]] int fd() const noexcept { return events_.get(); }
  // Version 1 of cgroups announces nothing.
  [[nodiscard]] bool must_be_polled() const noexcept { return static_cast<bool>(state_); }

 private:
  // Neither is open for a cgroup that the caller is in, since that one is evidently running.
  UniqueFd events_;
  UniqueFd state_;
};

}  // namespace evring::base
