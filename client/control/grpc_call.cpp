#include "client/control/grpc_call.hpp"

#include <poll.h>

#include <array>

#include "client/control/grpc_exchange.hpp"

namespace evring::client {

std::string grpc_call(const base::Connection& connection, std::string_view method,
                      std::string_view request, base::Deadline deadline) {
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
    if (deadline.passed() ||
        !base::wait_for(connection.fd(), outgoing.empty() ? POLLIN : POLLIN | POLLOUT, deadline)) {
      base::fail(base::Code::kUnavailable, "the daemon is silent");
    }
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
