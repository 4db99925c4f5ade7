// The input is a byte of options, then a handle's bytes or text.
#include <array>
#include <bit>

#include "base/text.hpp"
#include "shm/handle.hpp"
#include "tests/unit/fuzz/fuzzer.hpp"

namespace evring::fuzz {
namespace {

constexpr std::uint8_t kAsText = 1;
constexpr std::uint8_t kRepair = 2;  // Or next to no mutation would get past the checksum.

// Written out again here, so that the seeds also pin the product's.
void repair_checksum(shm::HandleBytes& bytes) {
  constexpr std::uint64_t kOdd = 0x9E37'79B9'7F4A'7C15;
  auto words = std::bit_cast<std::array<std::uint64_t, 8>>(bytes);
  words[7] = 0;
  for (std::uint64_t i = 0; i < 7; ++i) {
    const std::uint64_t mixed = (words[i] + (i + 1) * kOdd) * kOdd;
    words[7] += (mixed ^ (mixed >> 32)) * kOdd;
  }
  bytes = std::bit_cast<shm::HandleBytes>(words);
}

}  // namespace

bool run(Input input) {
  const auto options = input.take<std::uint8_t>();
  const bool as_text = (options & kAsText) != 0;
  std::string given(input.take_rest());
  if ((options & kRepair) != 0) {
    auto bytes = Input(given).take<shm::HandleBytes>();
    repair_checksum(bytes);
    given = as_text ? base::to_hex(bytes) : put(bytes);
  }
  shm::Handle handle;
  if (!accepts([&] {
        handle = as_text ? shm::decode_text(given) : shm::decode(std::as_bytes(std::span(given)));
      })) {
    return false;
  }
  require(handle.base != 0 && (handle.base | handle.sequence) < shm::kMaxPosition,
          "a handle's positions cannot overflow");
  require(shm::decode(shm::encode(handle)) == handle, "a handle survives as bytes");
  require(shm::decode_text(shm::encode_text(handle)) == handle, "a handle survives as text");
  return true;
}

std::vector<std::string> seeds() {
  const shm::Handle fence{{1, 2}, 3, shm::kTimed, shm::kMaxPosition - 1, 5, true};
  const shm::HandleBytes bytes = shm::encode(fence);
  return {put(std::uint8_t{0}, bytes), put(kRepair, bytes), put(kAsText) + shm::encode_text(fence),
          put(std::uint8_t{kAsText | kRepair}, bytes)};
}

}  // namespace evring::fuzz
