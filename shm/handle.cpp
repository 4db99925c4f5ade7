#include "shm/handle.hpp"

#include <bit>
#include <cstring>

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace evring::shm {
namespace {

using base::Code;
using base::fail;

constexpr std::uint32_t kHandleMagic = 0x4852'5645;  // "EVRH"
constexpr std::uint16_t kHandleVersion = 1;
constexpr std::uint16_t kMade = 1;

// In the machine's byte order, since a handle means nothing on another. The magic, the version and
// the checksum never move.
struct Wire {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t flags;
  ArenaId arena;
  std::uint32_t ring;
  std::uint32_t event_flags;
  std::uint64_t base;
  std::uint64_t sequence;
  std::uint64_t reserved;
  std::uint64_t checksum;
};
static_assert(sizeof(Wire) == sizeof(HandleBytes) && offsetof(Wire, checksum) == 56);

std::uint64_t checksum_of(const Wire& wire) noexcept {
  const auto words = std::bit_cast<std::array<std::uint64_t, 8>>(wire);
  return base::checksum(std::span(words).first<7>());
}

}  // namespace

// Word by word: reading a Wire's words just after writing its fields would stall the CPU.
void encode_to(std::span<std::byte, sizeof(HandleBytes)> bytes, const Handle& handle) noexcept {
  static_assert(std::endian::native == std::endian::little);
  const std::array<std::uint64_t, 7> words{kHandleMagic | std::uint64_t{kHandleVersion} << 32 |
                                               std::uint64_t{handle.made ? kMade : 0U} << 48,
                                           handle.arena[0],
                                           handle.arena[1],
                                           handle.ring | std::uint64_t{handle.event_flags} << 32,
                                           handle.base,
                                           handle.sequence,
                                           0};
  const std::uint64_t checksum = base::checksum(words);
  std::memcpy(bytes.data(), words.data(), sizeof words);
  std::memcpy(&bytes[offsetof(Wire, checksum)], &checksum, sizeof checksum);
}

HandleBytes encode(const Handle& handle) noexcept {
  HandleBytes bytes{};
  encode_to(bytes, handle);
  return bytes;
}

ArenaId unchecked_arena_of(std::span<const std::byte, sizeof(HandleBytes)> bytes) noexcept {
  ArenaId arena{};
  std::memcpy(&arena, &bytes[offsetof(Wire, arena)], sizeof arena);
  return arena;
}

Handle decode(std::span<const std::byte> bytes) {
  if (bytes.size() != sizeof(Wire)) {
    fail(Code::kInvalidHandle, "a handle has ", sizeof(Wire), " bytes, and this has ",
         bytes.size());
  }
  Wire wire{};
  std::memcpy(&wire, bytes.data(), sizeof wire);
  if (wire.magic != kHandleMagic) {
    fail(Code::kInvalidHandle, "these bytes are not an evring handle");
  }
  if (wire.checksum != checksum_of(wire)) {
    fail(Code::kInvalidHandle, "the handle has been altered: its checksum is wrong");
  }
  if (wire.version != kHandleVersion) {
    fail(Code::kUnsupported, "the handle has format ", wire.version,
         ", and evring " EVRING_VERSION_TEXT " reads format ", kHandleVersion);
  }
  if (wire.base == 0 || wire.base >= kMaxPosition || wire.sequence >= kMaxPosition) {
    fail(Code::kInvalidHandle, "the handle names an event that cannot exist");
  }
  return {wire.arena, wire.ring,     wire.event_flags,
          wire.base,  wire.sequence, (wire.flags & kMade) != 0};
}

Handle decode_text(std::string_view text) {
  HandleBytes bytes{};
  if (!base::from_hex(text, bytes)) {
    fail(Code::kInvalidHandle, "a handle's text is ", 2 * bytes.size(),
         " lower-case hex digits, and this is ", text.size(), " characters starting \"",
         base::make_plain(text, 16), "\"");
  }
  return decode(bytes);
}

std::string encode_text(const Handle& handle) { return base::to_hex(encode(handle)); }

void require_leased(const Handle& handle, std::uint64_t leased_rings) {
  if (handle.ring >= leased_rings) {
    fail(Code::kInvalidHandle, "the handle names ring ", handle.ring,
         ", which has never been used");
  }
}

void fail_finished() {
  fail(Code::kExpired,
       "the event is finished: all its holders closed it and its ring has been reused");
}

void fail_finished_fence(std::uint64_t sequence) {
  fail(Code::kExpired, "the event is finished, and whether record ", sequence,
       " was ever made is no longer known; send the fence's own handle instead");
}

}  // namespace evring::shm
