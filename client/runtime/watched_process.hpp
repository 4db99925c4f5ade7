#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "shm/notes.hpp"

namespace evring::client {

// Another process of this PID namespace, seen from outside. It need not be a child, and a child is
// never reaped: its exit status stays the application's to collect.
class WatchedProcess {
 public:
  enum class State : std::uint8_t {
    kRunning,
    kSucceeded,  // It is known to have exited with status 0.
    kFailed,     // It has ended in any other way, or nobody can tell how.
  };

  // The process may have ended already. Throws kInvalidArgument if `pid` cannot be a process's.
  explicit WatchedProcess(pid_t pid);

  // Readable once the process has ended. It is -1 where pidfds are missing (before Linux 5.3) or
  // forbidden, and state() then has to be polled.
  [[nodiscard]] int fd() const noexcept { return pidfd_.get(); }

  [[nodiscard]] State state() const;

  [[nodiscard]] pid_t pid() const noexcept { return pid_; }
  [[nodiscard]] shm::ProcessInfo identity() const;

 private:
  [[nodiscard]] bool has_ended() const;

  pid_t pid_;
  base::UniqueFd pidfd_;
  std::string first_command_;  // For when the process has been reaped, and /proc knows nothing.
};

// Whether `thread` belongs to the process or to one of its descendants.
bool is_or_started(pid_t process, pid_t thread);

}  // namespace evring::client
