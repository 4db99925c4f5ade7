#pragma once

#include <sys/socket.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/unix_socket.hpp"
#include "tests/support/files.hpp"
#include "tests/support/posix.hpp"
#include "tests/support/process.hpp"

namespace evring::test {

// A socket that is no evringd, which $EVRING_SOCKET names. A process of its own gives each
// connection to `serve`, and leaves it open afterwards.
class MockDaemon {
 public:
  explicit MockDaemon(const std::function<void(int connection)>& serve) {
    const base::UniqueFd listener(checked(::socket(AF_UNIX, SOCK_STREAM, 0), "socket"));
    const sockaddr_un address = base::unix_address(socket());
    checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
            "bind");
    checked(listen(listener.get(), SOMAXCONN), "listen");
    process_.emplace([&]() -> int {
      for (;;) {
        serve(checked(accept(listener.get(), nullptr, nullptr), "accept"));
      }
    });
    test::apply({{"EVRING_SOCKET", socket()}});
  }

  [[nodiscard]] std::string socket() const { return dir_ / "evring.sock"; }

 private:
  TempDir dir_;
  std::optional<Process> process_;
};

// False once the peer has gone.
inline bool say(int connection, std::string_view bytes) {
  return send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL) >= 0;
}

}  // namespace evring::test
