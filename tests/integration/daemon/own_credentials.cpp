// SO_PEERCRED gives the asker's own credentials, as in gVisor before November 2025.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int getsockopt(int fd, int level, int name, void* value,
                                                         socklen_t* size) noexcept {
  const auto result = static_cast<int>(syscall(SYS_getsockopt, fd, level, name, value, size));
  if (result == 0 && level == SOL_SOCKET && name == SO_PEERCRED) {
    *static_cast<ucred*>(value) = {getpid(), geteuid(), getegid()};
  }
  return result;
}
