// Names, labels and reasons end up in terminals, logs and JSON. "Plain" text is safe in all of
// them: valid UTF-8 with no control, line-breaking or direction-changing characters.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace evring::base {

// `text` with '?' for whatever is not plain, cut to `max_bytes` between two characters.
std::string make_plain(std::string_view text, std::size_t max_bytes);

// Throws kInvalidArgument unless `text` is plain and fits. `what` is "name", "label" and so on.
void require_plain(std::string_view what, std::string_view text, std::size_t max_bytes);

// As require_plain(), and not empty.
void require_name(std::string_view what, std::string_view text, std::size_t max_bytes);

std::string to_hex(std::span<const std::byte> bytes);

// Fails unless `text` is exactly the lower-case hex of as many bytes.
[[nodiscard]] bool from_hex(std::string_view text, std::span<std::byte> bytes) noexcept;

// "0.25 s"
std::string seconds_text(Nanos span);

// This machine's, made plain and cut to 63 bytes.
std::string host_name();

}  // namespace evring::base
