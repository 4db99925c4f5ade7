// A descriptor whose close() sleeps for an hour holds up none of the daemon's threads.
#include <arpa/inet.h>
#include <poll.h>

#include <cstring>
#include <deque>

#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "tests/integration/daemon/users.hpp"

namespace evring::test {
namespace {

class Lingering : public testing::Test {
 protected:
  Lingering() {
    checked(bind(listener_.get(), as_address(), sizeof address_), "bind");
    socklen_t size = sizeof address_;
    checked(getsockname(listener_.get(), as_address(), &size), "getsockname");
    checked(listen(listener_.get(), 16), "listen");
  }

  // Its peer never reads, so what it has queued is never sent.
  base::UniqueFd lingering_socket() {
    base::UniqueFd fd(socket(AF_INET, SOCK_STREAM, 0));
    const int small = 4096;
    checked(setsockopt(fd.get(), SOL_SOCKET, SO_SNDBUF, &small, sizeof small), "setsockopt");
    checked(connect(fd.get(), as_address(), sizeof address_), "connect");
    const std::string bytes(1 << 16, 'x');
    // The peer's buffer has filled once there has been no room for a while.
    while (
        base::wait_for(fd.get(), POLLOUT, base::Deadline::after(std::chrono::milliseconds(60)))) {
      send(fd.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    }
    const linger hour{1, 3600};
    checked(setsockopt(fd.get(), SOL_SOCKET, SO_LINGER, &hour, sizeof hour), "setsockopt");
    return fd;
  }

  // The last of `copies` descriptors lingers. The daemon must be suspended, so that it is left
  // with the only reference.
  void send_lingering(const base::Connection& connection, std::size_t copies) {
    const base::UniqueFd lingering = lingering_socket();
    std::vector<int> fds(copies, STDERR_FILENO);
    fds.back() = lingering.get();
    const std::size_t bytes = fds.size() * sizeof(int);
    std::vector<char> control(CMSG_SPACE(bytes));
    char frame = 1;
    iovec data{&frame, 1};
    msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), fds.data(), bytes);
    checked(sendmsg(connection.fd(), &message, 0), "sendmsg");
  }

  [[nodiscard]] base::Connection dial() const {
    return base::connect_to(base::descriptor_socket_of(daemon_.socket()), SOCK_SEQPACKET);
  }

  // A stop needs the main thread and the domain's, and closes what is left.
  void expect_unharmed(const base::Connection& connection) {
    daemon_.resume();
    ASSERT_TRUE(base::wait_for(connection.fd(), POLLIN, base::Deadline::after(kHangGuard)));
    EXPECT_EQ(daemon_.stop(), 0);
  }

  sockaddr* as_address() { return reinterpret_cast<sockaddr*>(&address_); }

  SharedDaemon daemon_{"limits.connections_per_domain = 4"};
  base::UniqueFd listener_{socket(AF_INET, SOCK_STREAM, 0)};
  sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
};

TEST_F(Lingering, OfferedAsAnArena) {
  daemon_.suspend();
  const base::Connection connection = dial();
  send_lingering(connection, 1);
  expect_unharmed(connection);
}

TEST_F(Lingering, AmongMoreDescriptorsThanTheDaemonTakes) {
  daemon_.suspend();
  const base::Connection connection = dial();
  send_lingering(connection, 8);
  expect_unharmed(connection);
}

TEST_F(Lingering, UnreadBehindAPacketThatEndsTheConnection) {
  daemon_.suspend();
  const base::Connection connection = dial();
  checked(send(connection.fd(), "", 0, 0), "send");
  send_lingering(connection, 1);
  expect_unharmed(connection);
}

TEST_F(Lingering, OnAConnectionThatIsRefused) {
  daemon_.suspend();
  std::deque<base::Connection> connections;
  while (connections.size() <= 4) {
    connections.push_back(dial());
  }
  send_lingering(connections.back(), 1);
  expect_unharmed(connections.back());
}

}  // namespace
}  // namespace evring::test
