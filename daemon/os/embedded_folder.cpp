#include "daemon/os/embedded_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "base/private_folder.hpp"
#include "base/unix_socket.hpp"
#include "daemon/os/listeners.hpp"

namespace evring::daemon {

EmbeddedFolder::EmbeddedFolder(const std::string& socket)
    : path_(std::filesystem::path(socket).parent_path()),
      presence_(base::checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket")) {
  sockaddr_un name = base::unix_address(
      base::concat("@evring-", geteuid(), "-", std::hash<std::string>()(socket)));
  name.sun_path[0] = '\0';
  // A name that stays taken proves nothing: its owner may be stopped, or see another /tmp.
  retry_for_a_second([&] {
    if (bind(presence_.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0 ||
        errno != EADDRINUSE) {
      return true;
    }
    if (base::has_listener(socket, SOCK_STREAM)) {
      base::fail(base::Code::kAlreadyExists, "another daemon is already serving ", socket);
    }
    return false;
  });
  keep_from_cleaners();
}

void EmbeddedFolder::restore() {
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path());
  base::make_private_folder(path_);
  keep_from_cleaners();
}

// systemd-tmpfiles leaves a locked folder alone, however old its files are.
void EmbeddedFolder::keep_from_cleaners() {
  folder_.reset(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(folder_.get(), LOCK_SH | LOCK_NB);
}

}  // namespace evring::daemon
