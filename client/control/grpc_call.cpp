#include "client/control/grpc_call.hpp"

#include <poll.h>

#include <array>

#include "client/control/grpc_exchange.hpp"

namespace evring::client {
namespace {

void await_socket(int fd, short events, base::Deadline deadline, base::Interruption* interruption) {
  while (!deadline.passed()) {
    const base::Instant due = interruption != nullptr ? interruption->due() : base::kNever;
    if (base::wait_for(fd, events, base::Deadline(std::min(deadline.at(), due)))) {
      return;
    }
    if (interruption != nullptr && interruption->is_wanted()) {
      base::fail(base::Code::kTimeout, "the call was interrupted");
    }
  }
  base::fail(base::Code::kUnavailable, "the daemon is silent");
}

}  // namespace

std::string grpc_call(const base::Connection& connection, std::string_view method,
                      std::string_view request, base::Deadline deadline,
                      base::Interruption* interruption) {
  GrpcExchange exchange(method, request);
  std::string outgoing;
  std::array<char, 4096> incoming{};
  for (exchange.append_outgoing(outgoing); !exchange.is_over();
       exchange.append_outgoing(outgoing)) {
    if (!outgoing.empty()) {
      // A failure shows in the read, after any answer that came before it.
      const ssize_t sent = send(connection.fd(), outgoing.data(), outgoing.size(), MSG_NOSIGNAL);
      outgoing.erase(0, std::max<ssize_t>(sent, 0));
    }
    await_socket(connection.fd(), outgoing.empty() ? POLLIN : POLLIN | POLLOUT, deadline,
                 interruption);
    const ssize_t received = recv(connection.fd(), incoming.data(), incoming.size(), 0);
    if (received > 0) {
      exchange.receive({incoming.data(), static_cast<std::size_t>(received)});
    } else if (received == 0 || errno != EAGAIN) {
      base::fail(base::Code::kUnavailable, "the daemon closed the connection");
    }
  }
  return exchange.reply();
}

std::string grpc_call(const std::string& socket_path, std::string_view method,
                      std::string_view request, base::Deadline deadline) {
  return grpc_call(base::connect_to(socket_path, SOCK_STREAM), method, request, deadline);
}

}  // namespace evring::client
