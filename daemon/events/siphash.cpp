#include "daemon/events/siphash.hpp"

#include <bit>

namespace evring::daemon {
namespace {

struct SipState {
  std::uint64_t v0, v1, v2, v3;

  void mix(int rounds) noexcept {
    for (int round = 0; round < rounds; ++round) {
      v0 += v1;
      v2 += v3;
      v1 = std::rotl(v1, 13) ^ v0;
      v3 = std::rotl(v3, 16) ^ v2;
      v0 = std::rotl(v0, 32) + v3;
      v2 += v1;
      v1 = std::rotl(v1, 17) ^ v2;
      v3 = std::rotl(v3, 21) ^ v0;
      v2 = std::rotl(v2, 32);
    }
  }

  void absorb(std::uint64_t word) noexcept {
    v3 ^= word;
    mix(2);
    v0 ^= word;
  }
};

// The first eight bytes, or all that there are.
std::uint64_t first_word_of(std::string_view bytes) noexcept {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
  return word;
}

}  // namespace

std::uint64_t siphash(const SipKey& key, std::string_view bytes) noexcept {
  SipState state{key[0] ^ 0x736F'6D65'7073'6575, key[1] ^ 0x646F'7261'6E64'6F6D,
                 key[0] ^ 0x6C79'6765'6E65'7261, key[1] ^ 0x7465'6462'7974'6573};
  const std::uint64_t length = bytes.size();
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    state.absorb(first_word_of(bytes));
  }
  state.absorb(first_word_of(bytes) | length << 56);
  state.v2 ^= 0xFF;
  state.mix(4);
  return state.v0 ^ state.v1 ^ state.v2 ^ state.v3;
}

}  // namespace evring::daemon
