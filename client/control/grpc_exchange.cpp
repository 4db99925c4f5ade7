#include "client/control/grpc_exchange.hpp"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>

#include <array>
#include <charconv>
#include <cstring>

#include "base/text.hpp"

namespace evring::client {
namespace {

using base::Code;
using base::fail;

constexpr std::size_t kPrefixBytes = 5;  // "Not compressed", then the length.
constexpr std::size_t kMaxReplyBytes = 4 << 20;

std::string length_prefix(std::size_t length) {
  const std::uint32_t big_endian = htonl(static_cast<std::uint32_t>(length));
  std::string prefix(kPrefixBytes, '\0');
  std::memcpy(&prefix[1], &big_endian, sizeof big_endian);
  return prefix;
}

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv header(std::string_view name, std::string_view value) noexcept {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));  // nghttp2 copies it.
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    auto byte = static_cast<unsigned char>(text.front());
    const bool escaped = byte == '%' && text.size() >= 3 &&
                         std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    decoded += static_cast<char>(byte);
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

template <class Result>
Result http2_checked(Result result) {
  if (result < 0) {
    fail(Code::kUnavailable, "HTTP/2: ", nghttp2_strerror(static_cast<int>(result)));
  }
  return result;
}

}  // namespace

// nghttp2 is C, so no exception may pass through it.
struct GrpcExchange::Callbacks {
  static int guarded(void* exchange, const auto& work) noexcept {
    try {
      work(*static_cast<GrpcExchange*>(exchange));
      return 0;
    } catch (const std::exception&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static ssize_t read_request(nghttp2_session* /*session*/, std::int32_t /*stream*/,
                              std::uint8_t* buffer, std::size_t room, std::uint32_t* flags,
                              nghttp2_data_source* /*source*/, void* exchange) noexcept {
    std::string& unsent = static_cast<GrpcExchange*>(exchange)->unsent_;
    const std::size_t size = unsent.copy(reinterpret_cast<char*>(buffer), room);
    if (unsent.erase(0, size).empty()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
    }
    return static_cast<ssize_t>(size);
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                       const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                       std::size_t value_size, std::uint8_t /*flags*/, void* exchange) noexcept {
    return guarded(exchange, [&](GrpcExchange& self) {
      const std::string_view key = as_text(name, name_size);
      if (key == "grpc-status") {
        self.status_ = as_text(value, value_size);
      } else if (key == "grpc-message") {
        self.message_ = percent_decode(as_text(value, value_size));
      } else if (key == base::kErrorTrailer) {
        self.error_name_ = as_text(value, value_size);
      }
    });
  }

  static int on_data(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t /*stream*/,
                     const std::uint8_t* data, std::size_t size, void* exchange) noexcept {
    return guarded(exchange, [&](GrpcExchange& self) {
      if (self.body_.append(as_text(data, size)).size() > kMaxReplyBytes) {
        fail(Code::kUnavailable, "the reply is too long");
      }
    });
  }

  static int on_close(nghttp2_session* /*session*/, std::int32_t /*stream*/,
                      std::uint32_t /*error*/, void* exchange) noexcept {
    static_cast<GrpcExchange*>(exchange)->over_ = true;
    return 0;
  }
};

void GrpcExchange::SessionDeleter::operator()(nghttp2_session* session) const noexcept {
  nghttp2_session_del(session);
}

GrpcExchange::GrpcExchange(std::string_view method, std::string_view request)
    : method_(method), unsent_(base::concat(length_prefix(request.size()), request)) {
  nghttp2_session_callbacks* callbacks = nullptr;
  http2_checked(nghttp2_session_callbacks_new(&callbacks));
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::on_data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::on_close);
  nghttp2_session* session = nullptr;
  const int created = nghttp2_session_client_new(&session, callbacks, this);
  nghttp2_session_callbacks_del(callbacks);
  http2_checked(created);
  session_.reset(session);

  const std::array headers = {header(":method", "POST"),
                              header(":scheme", "http"),
                              header(":path", method),
                              header(":authority", "localhost"),
                              header("content-type", "application/grpc"),
                              header("te", "trailers"),
                              header("user-agent", "libevring/" EVRING_VERSION_TEXT)};
  const nghttp2_data_provider body{{}, Callbacks::read_request};
  http2_checked(nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0));
  http2_checked(
      nghttp2_submit_request(session, nullptr, headers.data(), headers.size(), &body, nullptr));
}

void GrpcExchange::append_outgoing(std::string& bytes) {
  const std::uint8_t* data = nullptr;
  while (const ssize_t size = http2_checked(nghttp2_session_mem_send(session_.get(), &data))) {
    bytes += as_text(data, size);
  }
  over_ = over_ || nghttp2_session_want_read(session_.get()) == 0;
}

void GrpcExchange::receive(std::string_view bytes) {
  http2_checked(nghttp2_session_mem_recv(
      session_.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()));
}

std::string GrpcExchange::reply() const {
  if (status_ != "0") {
    throw error();
  }
  if (body_.size() < kPrefixBytes ||
      !body_.starts_with(length_prefix(body_.size() - kPrefixBytes))) {
    fail(Code::kUnavailable, "the daemon's reply to ", method_, " is not one gRPC message");
  }
  return body_.substr(kPrefixBytes);
}

base::Error GrpcExchange::error() const {
  std::string message = base::make_plain(message_, 1024);
  if (!error_name_.empty()) {
    const std::string prefix = error_name_ + ": ";
    return {base::code_named(error_name_),
            message.starts_with(prefix) ? message.substr(prefix.size()) : message};
  }
  // The error is gRPC's own.
  if (status_ == "12") {
    return {Code::kUnsupported, base::concat("the daemon lacks ", method_, ", which libevring ",
                                             EVRING_VERSION_TEXT " needs; upgrade it")};
  }
  return {status_ == "8" ? Code::kQuotaExceeded : Code::kUnavailable,
          base::concat("the call ", method_,
                       " failed: ", status_ ? message : "the daemon dropped it without an answer")};
}

}  // namespace evring::client
