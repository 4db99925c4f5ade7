#include "daemon/os/listeners.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <cstdio>
#include <cstdlib>
#include <limits>
#include <thread>

#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "daemon/os/interruptible_close.hpp"

namespace evring::daemon {
namespace {

using base::checked;
using base::Code;
using base::fail;

std::pair<dev_t, ino_t> file_at(const std::string& path) noexcept {
  struct stat file{};
  lstat(path.c_str(), &file);
  return {file.st_dev, file.st_ino};
}

}  // namespace

bool retry_for_a_second(const std::function<bool()>& attempt) {
  const base::Deadline deadline = base::Deadline::after(std::chrono::seconds(1));
  while (!attempt()) {
    if (deadline.passed()) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::vector<NamedFd> take_inherited_descriptors() {
  char** names = nullptr;
  const int count = sd_listen_fds_with_names(1, &names);
  std::vector<NamedFd> inherited;
  for (int i = 0; i < count; ++i) {
    inherited.push_back({names[i], base::UniqueFd(SD_LISTEN_FDS_START + i)});
    std::free(names[i]);
  }
  std::free(names);
  return inherited;
}

base::UniqueFd lock_socket(const std::string& socket_path) {
  const std::string path = base::lock_file_of(socket_path);
  // Not readable by others, who could otherwise take the lock and keep the daemon out.
  base::UniqueFd lock(
      checked(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600), "open " + path));
  if (!retry_for_a_second([&] { return flock(lock.get(), LOCK_EX | LOCK_NB) == 0; })) {
    fail(Code::kAlreadyExists, "another daemon is already serving ", socket_path,
         "; its pid is in ", path);
  }
  const std::string pid = base::concat(getpid(), "\n");
  checked(ftruncate(lock.get(), 0), "empty " + path);
  checked(write(lock.get(), pid.data(), pid.size()), "write " + path);
  return lock;
}

bool is_lock_in_place(const base::UniqueFd& lock, const std::string& socket_path) {
  struct stat file{};
  checked(fstat(lock.get(), &file), "examine the lock file");
  return file_at(base::lock_file_of(socket_path)) == std::pair(file.st_dev, file.st_ino);
}

Listener::Listener(std::string path, int type, mode_t mode, std::vector<NamedFd>& inherited)
    : path_(std::move(path)) {
  for (NamedFd& each : inherited) {
    if (each.fd && sd_is_socket_unix(each.fd.get(), type, 1, path_.c_str(), 0) > 0) {
      fd_ = std::move(each.fd);
      checked(fcntl(fd(), F_SETFL, O_NONBLOCK), "set up " + path_);
      return;
    }
  }
  if (struct stat file{}; lstat(path_.c_str(), &file) == 0 && !S_ISSOCK(file.st_mode)) {
    fail(Code::kAlreadyExists, path_, " exists and is not a socket");
  }
  if (!retry_for_a_second([&] { return !base::has_listener(path_, type); })) {
    fail(Code::kAlreadyExists, "another program is already serving ", path_);
  }
  // Renamed into place, so that clients never find the path missing or its mode wrong.
  const std::string draft = path_ + "~";
  const base::SocketAddress address(draft);
  fd_.reset(checked(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a socket"));
  unlink(draft.c_str());
  checked(bind(fd(), address.get(), sizeof(sockaddr_un)), "bind " + path_);
  checked(chmod(draft.c_str(), mode), "set the mode of " + path_);
  // The kernel lowers this to its limit. An old C library's SOMAXCONN is only 128.
  checked(listen(fd(), std::numeric_limits<int>::max()), "listen on " + path_);
  checked(std::rename(draft.c_str(), path_.c_str()), "create " + path_);
  own_file_ = file_at(path_);
}

bool Listener::has_lost_its_file() const noexcept {
  return own_file_ && file_at(path_) != own_file_;
}

Listener::~Listener() {
  if (own_file_ && !has_lost_its_file()) {
    unlink(path_.c_str());
  }
  // Connections that were never accepted close with it, and they may hold descriptors.
  const ClientSocket closing(std::move(fd_));
}

}  // namespace evring::daemon
