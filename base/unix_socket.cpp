#include "base/unix_socket.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace evring::base {
namespace {

constexpr std::size_t kLongestName = 80;

// CMSG_SPACE rounds up, so a peer can fit more than one descriptor into this.
struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

// Keeps the last descriptor and closes any others.
UniqueFd take_descriptor(msghdr& message) noexcept {
  UniqueFd kept;
  const cmsghdr* control = CMSG_FIRSTHDR(&message);
  if (control != nullptr && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= control->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
      kept.reset(fd);
    }
  }
  return kept;
}

std::optional<ucred> claimed_peer_of(int socket) noexcept {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? std::optional(peer)
                                                                          : std::nullopt;
}

}  // namespace

sockaddr_un unix_address(const std::string& path) {
  sockaddr_un address{};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    fail(Code::kInvalidArgument, "the socket path \"", path, "\" must have 1 to ",
         sizeof address.sun_path - 1, " bytes");
  }
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, path.size());
  return address;
}

SocketAddress::SocketAddress(const std::string& path) {
  const std::size_t name = path.rfind('/') + 1;
  if (path.size() >= sizeof address_.sun_path && name != 0 && path.size() - name < kLongestName) {
    folder_.reset(::open(path.substr(0, name).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder_ && errno == ENOENT) {
      throw NoListener(path, ENOENT);
    }
  }
  address_ = unix_address(folder_ ? concat("/proc/self/fd/", folder_.get(), "/", path.substr(name))
                                  : path);
}

Connection::~Connection() {
  if (fd_) {
    ::shutdown(fd_.get(), SHUT_RDWR);
  }
}

NoListener::NoListener(const std::string& path, int error)
    : Error(Code::kUnavailable, concat("no daemon listens on ", path, ": ", errno_text(error))),
      socket_exists_(error != ENOENT) {}

Connection connect_to(const std::string& path, int type) {
  const SocketAddress address(path);
  UniqueFd fd(checked(::socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "open a socket"));
  if (::connect(fd.get(), address.get(), sizeof(sockaddr_un)) != 0) {
    const int error = errno;
    if (error == ENOENT || error == ECONNREFUSED) {
      throw NoListener(path, error);
    }
    if (error == EACCES && !can_identify_peers()) {
      fail(Code::kPermissionDenied, "connect to ", path, ": ", errno_text(error), "; ",
           kPeersUnknown, ", so a daemon serves only the user who runs it");
    }
    fail_system(error, "connect to " + path);
  }
  return Connection(std::move(fd));
}

bool has_listener(const std::string& path, int type) {
  try {
    connect_to(path, type);
    return true;
  } catch (const NoListener&) {
    return false;
  }
}

// A socket that was never connected has no peer, so a truthful kernel names none or fails.
bool can_identify_peers() {
  const UniqueFd alone(checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a socket"));
  const std::optional<ucred> peer = claimed_peer_of(alone.get());
  return !peer || peer->pid != getpid();
}

ucred peer_of(int socket) {
  std::optional<ucred> peer = claimed_peer_of(socket);
  if (!peer) {
    fail_system(errno, "identify the peer");
  }
  if (peer->pid == getpid() && !can_identify_peers()) {
    peer->pid = 0;
  }
  return *peer;
}

bool wait_for(int fd, short events, Deadline deadline) {
  pollfd polled{fd, events, 0};
  for (;;) {
    const timespec left = to_timespec(deadline.left());
    const int ready = ::ppoll(&polled, 1, deadline.at() == kNever ? nullptr : &left, nullptr);
    if (ready >= 0 || errno != EINTR) {
      return checked(ready, "poll") > 0;
    }
  }
}

void send_packet(int socket, std::string_view bytes, int fd) {
  // A leading byte tells an empty message from the end of the connection.
  std::string framed = concat("\1", bytes);
  iovec data{framed.data(), framed.size()};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  ControlBuffer buffer;
  if (fd >= 0) {
    message.msg_control = buffer.bytes.data();
    message.msg_controllen = buffer.bytes.size();
    cmsghdr* control = CMSG_FIRSTHDR(&message);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof fd);
    std::memcpy(CMSG_DATA(control), &fd, sizeof fd);
  }
  checked(::sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT), "send to the peer");
}

std::optional<Packet> receive_packet(int socket) {
  std::array<char, kMaxPacketBytes> bytes{};
  iovec data{bytes.data(), bytes.size()};
  ControlBuffer buffer;
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = buffer.bytes.data();
  message.msg_controllen = buffer.bytes.size();
  const ssize_t size = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) {
    return std::nullopt;
  }
  checked(size, "receive from the peer");
  UniqueFd fd = take_descriptor(message);
  if (size == 0) {
    fail(Code::kUnavailable, "the peer closed the connection");
  }
  if ((message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0) {
    fail(Code::kUnavailable, "a packet was too long, or this process has too many open files");
  }
  return Packet{std::string(bytes.data() + 1, size - 1), std::move(fd)};
}

}  // namespace evring::base
