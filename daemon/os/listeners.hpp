// Takes the daemon's sockets and its lock file, at the start.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.hpp"

namespace evring::daemon {

struct NamedFd {
  std::string name;
  base::UniqueFd fd;
};

// Calls `attempt` until it returns true, and returns false if a second passes first. A daemon that
// has just ended takes a moment to let go of its files and ports.
bool retry_for_a_second(const std::function<bool()>& attempt);

// What systemd has passed: sockets, and the descriptors that the last daemon stored.
std::vector<NamedFd> take_inherited_descriptors();

// Takes the socket's lock file and writes the pid into it. No other daemon can serve the socket
// until the result is closed.
base::UniqueFd lock_socket(const std::string& socket_path);
bool is_lock_in_place(const base::UniqueFd& lock, const std::string& socket_path);

// A listening socket: the inherited one with this path, or else a new one, whose file it removes
// at the end. It never replaces a socket on which somebody listens.
class Listener {
 public:
  Listener(std::string path, int type, mode_t mode, std::vector<NamedFd>& inherited);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }
  [[nodiscard]] bool has_lost_its_file() const noexcept;

 private:
  std::string path_;
  base::UniqueFd fd_;
  std::optional<std::pair<dev_t, ino_t>> own_file_;  // Nothing for an inherited socket.
};

}  // namespace evring::daemon
