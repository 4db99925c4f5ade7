// What a fuzzer defines, and what it has to work with.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace evring::fuzz {

// Reads an input from the front, and zeros beyond its end.
class Input {
 public:
  explicit Input(std::string_view bytes) noexcept : bytes_(bytes) {}

  [[nodiscard]] bool empty() const noexcept { return bytes_.empty(); }

  std::string_view take_bytes(std::size_t count) noexcept {
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(taken.size());
    return taken;
  }

  template <class Value>
  Value take() noexcept {
    Value value{};
    take_bytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  // A byte of length, then the text.
  std::string_view take_text() noexcept { return take_bytes(take<std::uint8_t>()); }
  std::string_view take_rest() noexcept { return take_bytes(bytes_.size()); }

 private:
  std::string_view bytes_;
};

// The inverses of take() and take_text(), for seeds.
template <class... Values>
std::string put(const Values&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

inline std::string put_text(const std::string& text) {
  return put(static_cast<std::uint8_t>(text.size())) + text;
}

// Returns whether the product accepted all of the input. It must accept every seed, so a change of
// format cannot leave a fuzzer stuck at the first check unnoticed.
bool run(Input input);
std::vector<std::string> seeds();

// Aborts, which libFuzzer reports with the input.
void require(bool holds, const char* promise);
void require_plain(std::string_view text);

// A refusal must be a base::Error with a plain message. Any other exception is a crash.
bool accepts(const auto& work) {
  try {
    work();
    return true;
  } catch (const base::Error& error) {
    require(error.code() != base::Code::kOk, "an error has a code");
    require_plain(error.what());
    return false;
  }
}

}  // namespace evring::fuzz
