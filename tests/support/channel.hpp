#pragma once

#include <array>
#include <bit>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "tests/support/wait.hpp"

namespace evring::test {

template <class T>
concept SentAsBytes = std::is_trivially_copyable_v<T> && !std::convertible_to<T, std::string_view>;

// One end of a two-way pipe. Receiving throws if the peer has gone or stays silent.
class Channel {
 public:
  explicit Channel(int owned_fd) : fd_(owned_fd) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  template <SentAsBytes T>
  void send(const T& value) const {
    write(std::as_bytes(std::span(&value, 1)));
  }

  void send(std::string_view text) const;

  // T is std::string or trivially copyable.
  template <class T>
  T receive(std::chrono::nanoseconds timeout = kHangGuard) const {
    if constexpr (std::same_as<T, std::string>) {
      std::string text(receive<std::size_t>(timeout), '\0');
      read(std::as_writable_bytes(std::span(text)), timeout);
      return text;
    } else {
      std::array<std::byte, sizeof(T)> bytes{};
      read(bytes, timeout);
      return std::bit_cast<T>(bytes);
    }
  }

  // A message without content: "I have got this far".
  void notify() const { send(std::byte{}); }
  void await(std::chrono::nanoseconds timeout = kHangGuard) const { receive<std::byte>(timeout); }

  // Whether a message, or the peer's end, arrives within `timeout`.
  [[nodiscard]] bool readable(std::chrono::nanoseconds timeout = {}) const;

 private:
  void write(std::span<const std::byte> bytes) const;
  void read(std::span<std::byte> bytes, std::chrono::nanoseconds timeout) const;

  int fd_;
};

// Two connected descriptors, a Channel's each.
std::array<int, 2> channel_ends();

}  // namespace evring::test
