// The 64 bytes that name an event, or one of its records, to another process.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "shm/layout.hpp"

namespace evring::shm {

using HandleBytes = std::array<std::byte, 64>;

struct Handle {
  ArenaId arena{};
  std::uint32_t ring = 0;
  std::uint32_t event_flags = 0;  // Ring::flags, in case the ring has been reused.
  std::uint64_t base = 0;
  std::uint64_t sequence = 0;  // 0 in an event's handle.
  bool made = false;           // Whether that record had been made at the export.

  friend bool operator==(const Handle&, const Handle&) = default;
};

HandleBytes encode(const Handle& handle) noexcept;
void encode_to(std::span<std::byte, sizeof(HandleBytes)> bytes, const Handle& handle) noexcept;

// These throw kInvalidHandle, or kUnsupported for a newer format. The checksum catches accidents;
// it is no defence, as whoever can use a handle can write to its arena anyway.
Handle decode(std::span<const std::byte> bytes);
Handle decode_text(std::string_view text);

// The arena that the bytes name if they are a handle, which this does not check.
ArenaId unchecked_arena_of(std::span<const std::byte, sizeof(HandleBytes)> bytes) noexcept;

std::string encode_text(const Handle& handle);

// Throws kInvalidHandle unless the handle's ring is one of the first `leased_rings`.
void require_leased(const Handle& handle, std::uint64_t leased_rings);

// Errors for a finished event, one whose ring has been reused. It takes no new records, and nothing
// says how many it had, so a fence is valid only if a handle shows that its record was made.
[[noreturn]] void fail_finished();
[[noreturn]] void fail_finished_fence(std::uint64_t sequence);

}  // namespace evring::shm
