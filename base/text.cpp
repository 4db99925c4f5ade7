#include "base/text.hpp"

#include <sys/utsname.h>

#include <array>
#include <bit>
#include <charconv>

#include "base/error.hpp"

namespace evring::base {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

constexpr bool is_plain(char32_t c) noexcept {
  const bool control = c < 0x20 || (c >= 0x7F && c <= 0x9F);
  const bool layout = c == 0x61C || c == 0x200E || c == 0x200F || (c >= 0x2028 && c <= 0x202E) ||
                      (c >= 0x2066 && c <= 0x2069);
  const bool surrogate = c >= 0xD800 && c <= 0xDFFF;
  return !control && !layout && !surrogate && c <= 0x10FFFF;
}

// The length of the plain character that `text` starts with; 0 if it starts with anything else.
std::size_t plain_length(std::string_view text) noexcept {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) {
    return is_plain(lead) ? 1 : 0;
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return 0;
  }
  char32_t c = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) {
      return 0;
    }
    c = (c << 6) | (next & 0x3F);
  }
  constexpr std::array<char32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  return c >= kSmallestOfLength[length] && is_plain(c) ? length : 0;
}

}  // namespace

std::string make_plain(std::string_view text, std::size_t max_bytes) {
  std::string plain;
  while (!text.empty()) {
    const std::size_t length = plain_length(text);
    const std::string_view character = length > 0 ? text.substr(0, length) : "?";
    if (plain.size() + character.size() > max_bytes) {
      break;
    }
    plain += character;
    text.remove_prefix(character.size());
  }
  return plain;
}

void require_plain(std::string_view what, std::string_view text, std::size_t max_bytes) {
  if (text.size() > max_bytes) {
    fail(Code::kInvalidArgument, "the ", what, " has ", text.size(), " bytes, and the limit is ",
         max_bytes);
  }
  if (const std::string plain = make_plain(text, max_bytes); plain != text) {
    fail(Code::kInvalidArgument, "the ", what, " \"", plain,
         "\" has a control character or is not UTF-8");
  }
}

void require_name(std::string_view what, std::string_view text, std::size_t max_bytes) {
  if (text.empty()) {
    fail(Code::kInvalidArgument, "the ", what, " is empty");
  }
  require_plain(what, text, max_bytes);
}

std::string to_hex(std::span<const std::byte> bytes) {
  std::string text;
  text.reserve(2 * bytes.size());
  for (const std::byte byte : bytes) {
    text += kHexDigits[std::to_integer<std::size_t>(byte) / 16];
    text += kHexDigits[std::to_integer<std::size_t>(byte) % 16];
  }
  return text;
}

bool from_hex(std::string_view text, std::span<std::byte> bytes) noexcept {
  if (text.size() != 2 * bytes.size() ||
      text.find_first_not_of(kHexDigits) != std::string_view::npos) {
    return false;
  }
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<std::byte>(kHexDigits.find(text[2 * i]) * 16 +
                                      kHexDigits.find(text[2 * i + 1]));
  }
  return true;
}

std::string seconds_text(Nanos span) {
  std::array<char, 32> digits{};
  const auto end =
      std::to_chars(digits.begin(), digits.end(), std::chrono::duration<double>(span).count(),
                    std::chars_format::general, 6);
  return std::string(digits.begin(), end.ptr) + " s";
}

std::string host_name() {
  utsname machine{};
  uname(&machine);
  return make_plain(machine.nodename, 63);
}

}  // namespace evring::base
