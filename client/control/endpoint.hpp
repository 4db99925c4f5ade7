#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "base/clock.hpp"
#include "base/freezer.hpp"
#include "base/unix_socket.hpp"

namespace evring::client {

// The one daemon that a process uses. If that daemon refuses the connection, no other is tried.
// Otherwise the processes of one job could end up on different daemons.
class Endpoint {
 public:
  // Reads the environment, and creates nothing.
  Endpoint();

  [[nodiscard]] const std::string& socket() const noexcept { return socket_; }

  // These start the embedded daemon if that is the one, and it is not running or its job has been
  // suspended.
  base::Connection connect_for_grpc(base::Deadline deadline);
  base::Connection connect_for_descriptors(base::Deadline deadline);

  [[nodiscard]] bool is_embedded() const noexcept { return !embedded_folder_.empty(); }

  // The embedded daemon lives in the cgroup of the job that started it. For any other, this is
  // never frozen.
  [[nodiscard]] base::Freezer freezer_of(const base::Connection& connection) const;

  // The pid of the embedded daemon at the last connection, or 0.
  [[nodiscard]] pid_t last_daemon() const noexcept { return last_daemon_.load(); }
  // Whether a connection now would reach another embedded daemon than that one.
  bool has_replaced(pid_t daemon);

 private:
  base::Connection connect(const std::string& path, int type, base::Deadline deadline);
  void end_if_suspended() const;
  void start_embedded_daemon(base::Deadline deadline);

  std::string embedded_folder_;
  std::string socket_;
  std::mutex start_mutex_;
  std::atomic<pid_t> last_daemon_ = 0;
};

// The embedded daemon cannot be started, and trying again will not help.
class CannotStart : public base::Error {
 public:
  explicit CannotStart(const std::string& why)
      : Error(base::Code::kUnavailable, "cannot start the embedded daemon: " + why) {}
};

}  // namespace evring::client
