#pragma once

#include <mutex>
#include <string>

#include "base/clock.hpp"
#include "base/unix_socket.hpp"

namespace evring::client {

// The one daemon that a process uses. A refusal never leads on to another, or one job could end up
// on two daemons.
class Endpoint {
 public:
  // Reads the environment, and creates nothing.
  Endpoint();

  [[nodiscard]] const std::string& socket() const noexcept { return socket_; }

  // These start the embedded daemon if that is the one, and it is not running.
  base::Connection connect_for_grpc(base::Deadline deadline);
  base::Connection connect_for_descriptors(base::Deadline deadline);

  [[nodiscard]] bool is_embedded() const noexcept { return !embedded_folder_.empty(); }

 private:
  base::Connection connect(const std::string& path, int type, base::Deadline deadline);
  void start_embedded_daemon(base::Deadline deadline);

  std::string embedded_folder_;
  std::string socket_;
  std::mutex start_mutex_;
};

// The embedded daemon cannot be started, and trying again will not help.
class CannotStart : public base::Error {
 public:
  explicit CannotStart(const std::string& why)
      : Error(base::Code::kUnavailable, "cannot start the embedded daemon: " + why) {}
};

}  // namespace evring::client
