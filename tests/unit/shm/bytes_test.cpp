// Handles and text: bytes that come from a peer.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "shm/handle.hpp"
#include "shm/notes.hpp"
#include "tests/unit/shm/support.hpp"

namespace evring::shm {
namespace {

using base::Code;

constexpr Handle kFence{.arena = {0x0123'4567'89AB'CDEF, 0xFEDC'BA98'7654'3210},
                        .ring = 70,
                        .event_flags = 5,
                        .base = (std::uint64_t{1} << 32) + 5,
                        .sequence = 9,
                        .made = true};
constexpr std::string_view kFenceText =
    "4556524801000100efcdab89674523011032547698badcfe4600000005000000"
    "050000000100000009000000000000000000000000000000bd5aa9b6e36e304e";

TEST(Layout, VersionOneHandlesAreTheseBytes) {
  static_assert(std::endian::native == std::endian::little);
  EXPECT_EQ(encode_text(kFence), kFenceText);
  EXPECT_EQ(decode_text(kFenceText), kFence);
}

TEST(Handle, KeepsTheExtremesOfEveryField) {
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  for (const Handle& handle :
       {Handle{.base = 1},
        Handle{{kAll, kAll}, ~0U, ~0U, kMaxPosition - 1, kMaxPosition - 1, true}}) {
    EXPECT_EQ(decode(encode(handle)), handle);
  }
}

TEST(Handle, IsRefusedWithAnyOneByteChanged) {
  for (std::size_t at = 0; at < sizeof(HandleBytes); ++at) {
    for (const int change : {1, 2, 4, 8, 16, 32, 64, 128, 255}) {
      HandleBytes bytes = encode(kFence);
      bytes[at] ^= static_cast<std::byte>(change);
      ASSERT_EQ(code_of([&] { decode(bytes); }), Code::kInvalidHandle) << at << " " << change;
    }
  }
}

TEST(Handle, IsRefusedWithTwoFieldsSwapped) {
  HandleBytes bytes = encode(kFence);
  std::swap_ranges(&bytes[32], &bytes[40], &bytes[40]);
  EXPECT_EQ(code_of([&] { decode(bytes); }), Code::kInvalidHandle);
}

TEST(Handle, IsRefusedIfZeroedCutOrPadded) {
  EXPECT_EQ(code_of([] { decode(HandleBytes{}); }), Code::kInvalidHandle);
  const HandleBytes good = encode(kFence);
  for (const std::size_t size : {0, 1, 63, 65, 128}) {
    std::vector bytes(good.begin(), good.end());
    bytes.resize(size);
    EXPECT_EQ(code_of([&] { decode(bytes); }), Code::kInvalidHandle) << size;
  }
}

TEST(Handle, IsRefusedIfItsPositionsCouldOverflow) {
  for (const Handle& handle : {Handle{.base = 0}, Handle{.base = kMaxPosition},
                               Handle{.base = 1, .sequence = kMaxPosition}}) {
    EXPECT_EQ(code_of([&] { decode(encode(handle)); }), Code::kInvalidHandle);
  }
}

TEST(Handle, OfANewerFormatIsUnsupportedRatherThanInvalid) {
  EXPECT_EQ(code_of([] {
              decode_text(
                  "4556524802000000000000000000000000000000000000000000000000000000"
                  "010000000000000000000000000000000000000000000000dab978d833e43ae9");
            }),
            Code::kUnsupported);
}

TEST(Handle, HasOneTextForm) {
  const std::string good(kFenceText);
  std::string upper = good;
  upper[upper.find('f')] = 'F';
  for (const std::string& text :
       {std::string(), upper, good + "\n", "0x" + good, good.substr(1), " " + good.substr(1)}) {
    EXPECT_EQ(code_of([&] { decode_text(text); }), Code::kInvalidHandle) << text;
  }
}

TEST(Handle, MustNameALeasedRing) {
  EXPECT_EQ(code_of([] { require_leased(kFence, kFence.ring + 1); }), Code::kOk);
  EXPECT_EQ(code_of([] { require_leased(kFence, kFence.ring); }), Code::kInvalidHandle);
}

std::string through_arena(std::string_view text) {
  Label label{};
  store_text(label.words, text);
  return load_text(label.words);
}

TEST(Text, KeepsPlainCharactersOfEveryLength) {
  const std::string text = "rank 3 \"\u00E9\" \u4E16 \U0001F680";
  EXPECT_EQ(through_arena(text), text);
  EXPECT_EQ(code_of([&] { validate({text, text}); }), Code::kOk);
}

TEST(Text, LosesWhatCouldMisleadATerminalOrAParser) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a\x1B[2J\r\n\x7F", "a?[2J???"},
      {{'a', '\0', 'b'}, "a?b"},
      {"\xC2\x9B", "??"},                 // A control character beyond ASCII.
      {{'\xE2', '\x80', '\xAE'}, "???"},  // Right-to-left override.
      {"\xE2\x80\xA8", "???"},            // Line separator.
      {"\xC0\xAF", "??"},                 // Too long a form of '/'.
      {"\xED\xA0\x80", "???"},            // A surrogate.
      {"\xF4\x90\x80\x80", "????"},       // Beyond Unicode.
      {"\xE4\xB8", "??"}};                // Cut short.
  for (const auto& each : cases) {
    EXPECT_EQ(through_arena(each.first), each.second);
    EXPECT_EQ(code_of([&] { validate({each.first, ""}); }), Code::kInvalidArgument);
    EXPECT_EQ(code_of([&] { validate({"", each.first}); }), Code::kInvalidArgument);
  }
}

TEST(Text, IsCutBetweenCharacters) {
  const std::string almost_full(Label::kMaxLength - 1, 'x');
  EXPECT_EQ(through_arena(almost_full + "yz"), almost_full + "y");
  EXPECT_EQ(through_arena(almost_full + "\u00E9"), almost_full);
  EXPECT_EQ(code_of([&] { validate({"", almost_full + "yz"}); }), Code::kInvalidArgument);
}

TEST(Text, ComesOutPlainWhateverAPeerWrote) {
  Label label{};
  for (Word64& word : label.words) {
    word.store(0xFF1B'FF1B'FF1B'FF1B);
  }
  EXPECT_EQ(load_text(label.words), std::string(Label::kMaxLength, '?'));
}

TEST(Notes, OfAnEarlierEventDoNotShowOnTheNext) {
  const Arena arena = Arena::create(kSmall);
  const RingRef ring(arena, 0);
  const std::uint64_t base = create_event(ring, 0).value();
  write_labels(ring, {"group", "label"});
  offer_device(*ring, {2, {1, 2}});
  offer_device(*ring, {2, {3, 4}});
  request_break(ring, {Code::kDeviceError, "first", {12, "python", "rank 3"}});
  break_event(ring, base);
  EXPECT_EQ(device_of(*ring), (DeviceId{2, {1, 2}}));
  EXPECT_EQ(BrokenError(ring, 1).code(), Code::kDeviceError);
  EXPECT_STREQ(BrokenError(ring, 1).what(),
               "record 1 of event \"label\" will never complete: first; culprit: pid 12 (python, "
               "rank 3)");

  ASSERT_TRUE(create_event(ring, 0));
  EXPECT_EQ(describe(ring), "an unnamed event");
  EXPECT_EQ(labels_of(ring).group, "");
  EXPECT_EQ(report_of(ring).culprit.pid, 0);
  EXPECT_FALSE(device_of(*ring));
}

TEST(Notes, AProcessIsDescribedByWhatIsKnownOfIt) {
  EXPECT_EQ(describe(ProcessInfo{12, "", ""}), "pid 12");
  EXPECT_EQ(describe(ProcessInfo{12, "python", ""}), "pid 12 (python)");
  EXPECT_EQ(describe(ProcessInfo{12, "", "rank 3", "node7"}), "pid 12 (rank 3) on node7");
}

}  // namespace
}  // namespace evring::shm
