#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/fd.hpp"

namespace evring::daemon {

struct NamedFd {
  std::string name;
  base::UniqueFd fd;
};

// Within a second: a daemon that has just ended takes a moment to let go of its files and ports.
bool retry_for_a_second(const std::function<bool()>& condition);

// What systemd has passed: sockets, and the descriptors that the last daemon stored.
std::vector<NamedFd> take_inherited_descriptors();

// Makes this the only daemon on the socket until the result is closed, and writes the pid.
base::UniqueFd lock_socket(const std::string& socket_path);

// A listening socket: the inherited one with this path, or else a new one, whose file it removes
// at the end. It never replaces a socket on which somebody listens.
class Listener {
 public:
  Listener(std::string path, int type, mode_t mode, std::vector<NamedFd>& inherited);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }

 private:
  std::string path_;
  base::UniqueFd fd_;
  bool owns_file_ = false;
};

}  // namespace evring::daemon
