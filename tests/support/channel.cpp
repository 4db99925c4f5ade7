#include "tests/support/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>

#include "tests/support/posix.hpp"

namespace evring::test {

Channel::~Channel() { close(fd_); }

void Channel::send(std::string_view text) const {
  send(text.size());
  write(std::as_bytes(std::span(text)));
}

bool Channel::readable(std::chrono::nanoseconds timeout) const {
  pollfd request{fd_, POLLIN, 0};
  const auto ms = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
  return checked(TEMP_FAILURE_RETRY(poll(&request, 1, ms)), "poll") == 1;
}

void Channel::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const auto sent = TEMP_FAILURE_RETRY(::send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    bytes = bytes.subspan(checked(sent, "sending to the other process"));
  }
}

void Channel::read(std::span<std::byte> bytes, std::chrono::nanoseconds timeout) const {
  while (!bytes.empty()) {
    if (!readable(timeout)) {
      throw std::runtime_error("the other process hangs: it has sent nothing");
    }
    const auto received = TEMP_FAILURE_RETRY(recv(fd_, bytes.data(), bytes.size(), 0));
    if (received <= 0) {
      throw std::runtime_error("the other process ended before it sent what was expected");
    }
    bytes = bytes.subspan(received);
  }
}

std::array<int, 2> channel_ends() {
  constexpr timeval kSendGuard{kHangGuard.count(), 0};
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  for (const int end : ends) {
    checked(setsockopt(end, SOL_SOCKET, SO_SNDTIMEO, &kSendGuard, sizeof kSendGuard), "setsockopt");
  }
  return ends;
}

}  // namespace evring::test
