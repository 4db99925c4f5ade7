// Unix sockets: connecting, identifying the peer, and packets that carry a descriptor.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/fd.hpp"

namespace evring::base {

// Throws kInvalidArgument if the path does not fit.
sockaddr_un unix_address(const std::string& path);

// An address holds only 107 bytes, so a socket in a deep folder is reached through a descriptor.
class SocketAddress {
 public:
  explicit SocketAddress(const std::string& path);

  [[nodiscard]] const sockaddr* get() const noexcept {
    return reinterpret_cast<const sockaddr*>(&address_);
  }

 private:
  UniqueFd folder_;
  sockaddr_un address_{};
};

// A connection that ends for its peer when destroyed, even if a forked child shares it.
class Connection {
 public:
  Connection() noexcept = default;
  explicit Connection(UniqueFd fd) noexcept : fd_(std::move(fd)) {}
  Connection(Connection&&) noexcept = default;
  Connection& operator=(Connection&&) = delete;
  ~Connection();

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }

 private:
  UniqueFd fd_;
};

// Nobody listens on the path: there is no socket, or the process behind it has gone.
class NoListener : public Error {
 public:
  NoListener(const std::string& path, int error);

  [[nodiscard]] bool socket_exists() const noexcept { return socket_exists_; }

 private:
  bool socket_exists_;
};

// The connection does not block. `type` is SOCK_STREAM or SOCK_SEQPACKET.
Connection connect_to(const std::string& path, int type);
bool has_listener(const std::string& path, int type);

// False where the kernel answers a question about a socket's peer with the asker's own credentials,
// as gVisor did before November 2025. Only the modes of files can then keep users apart.
bool can_identify_peers();
inline constexpr std::string_view kPeersUnknown =
    "this kernel does not say who is at the other end of a socket (SO_PEERCRED), as in gVisor "
    "before November 2025";

// The pid is 0 if it is not known. The rest means nothing unless can_identify_peers().
ucred peer_of(int socket);

// Whether one of the poll(2) events, or a hang-up, came before the deadline.
[[nodiscard]] bool wait_for(int fd, short events, Deadline deadline);

inline constexpr std::size_t kMaxPacketBytes = 1024;

struct Packet {
  std::string bytes;
  UniqueFd fd;
};

// These two never block, and throw kUnavailable once the peer has gone or stopped reading.
void send_packet(int socket, std::string_view bytes, int fd = -1);
std::optional<Packet> receive_packet(int socket);

}  // namespace evring::base
