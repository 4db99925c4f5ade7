#include "daemon/os/embedded_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/inotify.h>

#include <filesystem>
#include <tuple>

#include "base/private_folder.hpp"
#include "base/unix_socket.hpp"
#include "daemon/os/interruptible_close.hpp"
#include "daemon/os/listeners.hpp"

namespace evring::daemon {

EmbeddedFolder::EmbeddedFolder(const std::string& socket)
    : path_(std::filesystem::path(socket).parent_path()),
      presence_(base::checked(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                              "open a socket")),
      changes_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  sockaddr_un name = base::unix_address(
      base::concat("@evring-", geteuid(), "-", std::hash<std::string>()(socket)));
  name.sun_path[0] = '\0';
  // A name that stays taken proves nothing: its owner may be stopped, or see another /tmp.
  retry_for_a_second([&] {
    const auto* address = reinterpret_cast<const sockaddr*>(&name);
    if (bind(presence_.get(), address, sizeof name) == 0 || errno != EADDRINUSE) {
      return true;
    }
    sendto(presence_.get(), "", 1, 0, address, sizeof name);
    if (base::has_listener(socket, SOCK_STREAM)) {
      base::fail(base::Code::kAlreadyExists, "another daemon is already serving ", socket);
    }
    return false;
  });
  watch();
}

void EmbeddedFolder::restore() {
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path());
  base::make_private_folder(path_);
  watch();
}

void EmbeddedFolder::take_news() const {
  const InterruptibleClose interruptible;  // A knock may carry a descriptor.
  std::array<char, 4096> ignored{};
  for (const int fd : news()) {
    std::ignore = read(fd, ignored.data(), ignored.size());
  }
}

void EmbeddedFolder::watch() {
  // systemd-tmpfiles leaves a locked folder alone, however old its files are.
  folder_.reset(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(folder_.get(), LOCK_SH | LOCK_NB);
  inotify_add_watch(changes_.get(), path_.c_str(), IN_DELETE | IN_MOVE | IN_MOVE_SELF);
  for (auto above = std::filesystem::path(path_).parent_path(); above.has_relative_path();
       above = above.parent_path()) {
    inotify_add_watch(changes_.get(), above.c_str(), IN_MOVE_SELF);
  }
}

}  // namespace evring::daemon
