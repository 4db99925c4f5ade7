#include "shm/arena.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <string>
#include <tuple>
#include <vector>

#include "shm/ring.hpp"
#include "tests/unit/shm/support.hpp"

namespace evring::shm {
namespace {

using base::Code;
using base::UniqueFd;

constexpr int kAllSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

struct stat stat_of(int fd) {
  struct stat file{};
  base::checked(fstat(fd, &file), "fstat");
  return file;
}

UniqueFd forge(const Geometry& geometry, off_t size, int seals = kAllSeals) {
  UniqueFd fd(base::checked(memfd_create("forged", MFD_ALLOW_SEALING), "memfd_create"));
  base::checked(pwrite(fd.get(), &geometry, sizeof geometry, 0), "pwrite");
  base::checked(ftruncate(fd.get(), size), "ftruncate");
  base::checked(fcntl(fd.get(), F_ADD_SEALS, seals), "seal");
  return fd;
}

Code code_of_mapping(UniqueFd fd) {
  return code_of([&] { const Arena arena(std::move(fd)); });
}

// Libraries of different ages share an arena. Whoever has to change a number in one of the Layout
// tests must also change kLayoutVersion, or take a required feature bit.
TEST(Layout, VersionOneHasThisGeometry) {
  ASSERT_EQ(kLayoutVersion, 1U);
  const Arena arena = Arena::create({.events = 262'144, .clients = 1024});
  const Geometry& geometry = arena.geometry();
  using Row = std::tuple<std::uint64_t, std::uint32_t, std::uint32_t>;
  std::vector<Row> rows;
  for (const Table& table :
       {geometry.clients, geometry.blocks[0], geometry.blocks[1], geometry.blocks[2],
        geometry.entries[0], geometry.entries[1], geometry.entries[2], geometry.journal,
        geometry.notes, geometry.stamps, geometry.losses}) {
    rows.emplace_back(table.offset, table.stride, table.count);
  }
  EXPECT_EQ(rows, (std::vector<Row>{{1216, 256, 1024},
                                    {263'360, 16, 4096},
                                    {328'896, 16, 9216},
                                    {476'352, 16, 7168},
                                    {655'360, 1024, 262'144},
                                    {269'090'816, 272, 589'824},
                                    {429'522'944, 64, 458'752},
                                    {458'883'072, 64, 65'536},
                                    {463'077'376, 1024, 262'144},
                                    {731'512'832, 1024, 262'144},
                                    {999'948'288, 64, 66'560}}));
  EXPECT_EQ(geometry.client_set_bytes, 128U);
  EXPECT_EQ(geometry.required_features, 0U);
  EXPECT_STREQ(reinterpret_cast<const char*>(&geometry.magic), "EVRINGA");
}

TEST(Layout, VersionOneWritesABrokenRingAsTheseWords) {
  ASSERT_EQ(kLayoutVersion, 1U);
  const Arena arena = Arena::create(kSmall);
  const RingRef ring(arena, 0);
  const std::uint64_t base =
      create_event(ring, 65, {.flags = kTimed, .creator_pid = 7, .group = hash_group("a")}).value();
  ring.producers().add(65);
  for (const Recorder recorder : {Recorder::kGpu, Recorder::kHost, Recorder::kGpu}) {
    publish(*ring, claim(*ring, base, arena.ledger(0), recorder).position);
  }
  complete(*ring, base + 1);
  withdraw_producer(ring, 3, Code::kProducerClosed);
  break_event(ring, base);

  const std::vector<std::pair<std::size_t, std::uint64_t>> golden = {
      {0, 1},                        // tag
      {8, 0x0000'0002'0000'0004},    // phase, wake
      {16, 0x0000'0303'8000'0004},   // departure, cause
      {24, 0x0000'0014'0000'0004},   // notes, daemon_holds
      {32, 0xAF63'DC4C'8601'EC8D},   // group
      {40, 1},                       // lost_base
      {56, 0x0000'0007'0000'0004},   // creator_pid, flags
      {88, 1},                       // last_loss
      {128, 0xC000'0000'0000'0004},  // write
      {136, 4},                      // read
      {144, 2},                      // earlier_on_gpu
      {256, 0x0000'0001'0000'0004},  // signals[0]
      {528, 0xFFFF'FFFF'FFFF'FFFD},  // inverted_done[2]
      {536, 0xFFFF'FFFF'FFFF'FFFF},  // inverted_done[3]
      {904, 2},                      // holders
      {968, 2}};                     // producers
  for (const auto& [offset, word] : golden) {
    EXPECT_EQ(reinterpret_cast<const Word64*>(&*ring)[offset / 8].load(), word) << "at " << offset;
  }
}

TEST(Arena, SharesItsBytesWithEveryMapping) {
  const Arena first = Arena::create({.events = 2 * kBlockSize, .clients = 1});
  const Arena second(UniqueFd(dup(first.fd())));
  const Mapping alias = first.map_again(first.table(Resource::kRings), 1);
  first.ring(kBlockSize).tag.store(42);
  EXPECT_EQ(second.id(), first.id());
  EXPECT_EQ(second.ring(kBlockSize).tag.load(), 42U);
  EXPECT_EQ(reinterpret_cast<const Ring*>(alias.data())->tag.load(), 42U);
  EXPECT_NE(Arena::create(kSmall).id(), first.id());
}

TEST(Arena, StartsOnAHugePage) {
  const Arena arena = Arena::create({.events = 4096, .clients = 1});
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&arena.header()) % kHugePageBytes, 0U);
}

TEST(Arena, TakesMemoryOnlyForWhatIsReserved) {
  const Arena arena = Arena::create({.events = 262'144, .clients = 1024});
  const auto allocated = [&] { return std::uint64_t{512} * stat_of(arena.fd()).st_blocks; };
  const std::uint64_t before = allocated();
  EXPECT_LT(before, 8U << 20);  // Of 941 MiB. There is room here for huge pages.
  arena.reserve_block(Resource::kRings, 1000);
  EXPECT_GE(allocated() - before, 64U << 10);
}

TEST(Arena, CannotBeResizedOrSealedFurther) {
  const Arena arena = Arena::create(kSmall);
  EXPECT_EQ(ftruncate(arena.fd(), 0), -1);
  EXPECT_EQ(ftruncate(arena.fd(), stat_of(arena.fd()).st_size + 1), -1);
  EXPECT_EQ(fcntl(arena.fd(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE), -1);
}

TEST(Arena, KeepsItsGeometryWhenTheHeaderIsOverwritten) {
  const Arena arena = Arena::create(kSmall);
  const Ring* before = &arena.ring(1);
  arena.header().geometry = {};
  EXPECT_EQ(&arena.ring(1), before);
  EXPECT_EQ(code_of_mapping(UniqueFd(dup(arena.fd()))), Code::kInvalidArgument);
}

TEST(Arena, RefusesDescriptorsThatCouldFault) {
  const Arena good = Arena::create(kSmall);
  const off_t size = stat_of(good.fd()).st_size;
  ASSERT_EQ(code_of_mapping(forge(good.geometry(), size)), Code::kOk);

  for (const int missing : {F_SEAL_SHRINK, F_SEAL_GROW, F_SEAL_SEAL}) {
    EXPECT_EQ(code_of_mapping(forge(good.geometry(), size, kAllSeals & ~missing)),
              Code::kInvalidArgument);
  }
  for (const off_t shorter : {off_t{0}, off_t{100}, size - 1}) {
    EXPECT_EQ(code_of_mapping(forge(good.geometry(), shorter)), Code::kInvalidArgument);
  }
  EXPECT_NE(code_of_mapping(forge(good.geometry(), size, kAllSeals | F_SEAL_WRITE)), Code::kOk);

  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  for (const int fd : {ends[0], ends[1], open("/proc/self/exe", O_RDONLY), -1}) {
    EXPECT_EQ(code_of_mapping(UniqueFd(fd)), Code::kInvalidArgument);
  }
}

TEST(Arena, RefusesHeadersThatCouldLeadAnAccessAstray) {
  const Arena good = Arena::create(kSmall);
  using G = Geometry;
  const std::vector<std::pair<const char*, void (*)(G&)>> faults = {
      {"magic", [](G& g) { ++g.magic; }},
      {"inside the header", [](G& g) { g.clients.offset = 0; }},
      {"overlap", [](G& g) { g.notes.offset = g.entries[2].offset; }},
      {"offset that wraps", [](G& g) { g.stamps.offset = ~std::uint64_t{0xFFFF}; }},
      {"large gap", [](G& g) { g.stamps.offset += 1 << 20; }},
      {"misaligned offset", [](G& g) { g.entries[2].offset += 4; }},
      {"misaligned stride", [](G& g) { g.entries[2].stride += 1; }},
      {"short stride", [](G& g) { g.entries[1].stride -= 8; }},
      {"huge stride", [](G& g) { g.stamps.stride = 1 << 15; }},
      {"rings off a page", [](G& g) { g.entries[0].offset -= 1024; }},
      {"sets too small", [](G& g) { g.client_set_bytes = 8; }},
      {"sets over the ring", [](G& g) { g.client_set_bytes = 256; }},
      {"sets not of words", [](G& g) { g.client_set_bytes = 60; }},
      {"rings without blocks", [](G& g) { g.blocks[0].count = 0; }},
      {"rings without notes", [](G& g) { --g.notes.count; }},
      {"rings without stamps", [](G& g) { --g.stamps.count; }},
      {"losses over the stamps", [](G& g) { g.losses.offset = g.stamps.offset; }},
      {"too many losses", [](G& g) { g.losses.stride = 1024; }}};
  for (const auto& [name, spoil] : faults) {
    Geometry geometry = good.geometry();
    spoil(geometry);
    EXPECT_EQ(code_of_mapping(forge(geometry, 1 << 30)), Code::kInvalidArgument) << name;
  }
}

TEST(Arena, AcceptsOptionalFeaturesAndLongerEntries) {
  const Arena good = Arena::create(kSmall);
  Geometry geometry = good.geometry();
  geometry.optional_features = ~std::uint64_t{0};
  geometry.stamps.stride *= 2;
  geometry.losses = geometry.inboxes = {};
  const Arena newer(forge(geometry, 1 << 30));
  EXPECT_EQ(&newer.stamps(1), &newer.stamps(0) + 2);
}

TEST(Arena, NamesBothVersionsWhenItRefusesALayout) {
  const Arena good = Arena::create(kSmall);
  Geometry geometry = good.geometry();
  geometry.required_features = std::uint64_t{1} << 63;
  EXPECT_EQ(code_of_mapping(forge(geometry, 1 << 30)), Code::kUnsupported);

  geometry = good.geometry();
  geometry.layout_version = 9;
  geometry.creator_version.fill('9');  // With no terminator.
  try {
    const Arena newer(forge(geometry, 1 << 30));
    FAIL() << "it was accepted";
  } catch (const base::Error& error) {
    const std::string message = error.what();
    EXPECT_EQ(error.code(), Code::kUnsupported);
    EXPECT_TRUE(message.starts_with("evring " EVRING_VERSION_TEXT " (layout 1,")) << message;
    EXPECT_NE(message.find("evringd 9999999999999999 (layout 9,"), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace evring::shm
