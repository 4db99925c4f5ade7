#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

struct nghttp2_session;

namespace evring::client {

// One unary gRPC call on a connection of its own, as bytes to send and bytes received.
class GrpcExchange {
 public:
  // `method` is "/package.Service/Method".
  GrpcExchange(std::string_view method, std::string_view request);
  GrpcExchange(const GrpcExchange&) = delete;
  GrpcExchange& operator=(const GrpcExchange&) = delete;
  ~GrpcExchange() = default;

  // These two throw kUnavailable if the peer does not speak HTTP/2.
  void append_outgoing(std::string& bytes);
  void receive(std::string_view bytes);

  [[nodiscard]] bool is_over() const noexcept { return over_; }

  // The reply's message. Throws the daemon's error, or kUnavailable if the reply is malformed.
  [[nodiscard]] std::string reply() const;

 private:
  struct Callbacks;
  struct SessionDeleter {
    void operator()(nghttp2_session* session) const noexcept;
  };

  [[nodiscard]] base::Error error() const;

  std::string method_;
  std::string unsent_;
  std::string body_;
  std::optional<std::string> status_;
  std::string message_;
  std::string error_name_;
  bool over_ = false;
  std::unique_ptr<nghttp2_session, SessionDeleter> session_;
};

}  // namespace evring::client
