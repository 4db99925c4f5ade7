// A daemon that serves metrics, and what Prometheus would read from it.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <array>
#include <limits>
#include <string>

#include "base/fd.hpp"
#include "tests/integration/daemon/users.hpp"

namespace evring::test {

class MeteredDaemon : public SharedDaemon {
 public:
  explicit MeteredDaemon(const std::string& config = "")
      : SharedDaemon("metrics.port = 0\n" + config) {}

  // "127.0.0.1:1234", as the log has it.
  [[nodiscard]] std::string endpoint() const {
    const std::string text = log();
    const std::size_t start = text.rfind("http://") + 7;
    return text.substr(start, text.find('/', start) - start);
  }

  [[nodiscard]] std::string port() const { return endpoint().substr(endpoint().rfind(':') + 1); }

  [[nodiscard]] base::UniqueFd dial() const {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(port())));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    base::UniqueFd connection(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    checked(connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
            "connect");
    return connection;
  }

  // With its status line and headers.
  [[nodiscard]] std::string reply_to(const std::string& request) const {
    const base::UniqueFd connection = dial();
    checked(send(connection.get(), request.data(), request.size(), MSG_NOSIGNAL), "send");
    std::string reply;
    std::array<char, 4096> chunk{};
    for (ssize_t size = 1; size > 0;) {
      size = read(connection.get(), chunk.data(), chunk.size());
      reply.append(chunk.data(), std::max<ssize_t>(size, 0));
    }
    return reply;
  }

  [[nodiscard]] std::string scrape() const {
    const std::string reply = reply_to("GET /metrics HTTP/1.0\r\n\r\n");
    return reply.substr(reply.find("\r\n\r\n") + 4);
  }

  // `series` has its labels in alphabetical order. NaN if there is none.
  [[nodiscard]] double value_of(const std::string& series) const {
    const std::string page = scrape();
    const std::size_t line = page.find('\n' + series + ' ');
    return line == std::string::npos ? std::numeric_limits<double>::quiet_NaN()
                                     : std::stod(page.substr(line + series.size() + 2));
  }

  [[nodiscard]] testing::AssertionResult comes_to_show(const std::string& series,
                                                       double value) const {
    return testing::AssertionResult(eventually([&] { return value_of(series) == value; }))
           << series << " " << value << " in:\n"
           << scrape();
  }
};

}  // namespace evring::test
