// A later libevring, whose structs have grown, serves a program of the release's time.
//
// The library's own code is given structs with one more field than today's, so that these tests
// mean something before any field has been added.
#include "shm/sized_structs.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "base/fd.hpp"
#include "tests/support/errors.hpp"

namespace evring {
namespace {

constexpr std::uint64_t kDefaultOfAdded = 42;

template <class Struct>
struct Later : Struct {
  std::uint64_t added = kDefaultOfAdded;
};

}  // namespace

template <class Struct>
inline constexpr std::size_t shm::kFirstSize<Later<Struct>> = shm::kFirstSize<Struct>;

namespace test {
namespace {

// The first `size` bytes of a struct, as an older program has it. Touching any more is a crash.
template <class Struct>
class Truncated {
 public:
  Truncated(const Struct& whole, std::uint32_t size) {
    base::checked(pages_ == MAP_FAILED ? -1 : mprotect(pages_ + page_, page_, PROT_NONE), "map");
    start_ = reinterpret_cast<Struct*>(pages_ + page_ - size);
    std::memcpy(static_cast<void*>(start_), &whole, size);
    start_->size = size;
  }
  Truncated(const Truncated&) = delete;
  Truncated& operator=(const Truncated&) = delete;
  ~Truncated() { munmap(pages_, 2 * page_); }

  [[nodiscard]] Struct* get() const { return start_; }

 private:
  const std::size_t page_ = getpagesize();
  char* const pages_ = static_cast<char*>(
      mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Struct* start_ = nullptr;
};

// `given` has a flag and its last released field set. Returns what the later library reads.
template <class Options>
Options read_as_released(const Options& given, std::uint32_t released_size) {
  const auto read = [&](std::uint32_t size, std::uint32_t known_flags) {
    const Truncated<Later<Options>> options({given, 7}, size);
    return shm::read_options(options.get(), Later<Options>{}, known_flags);
  };
  EXPECT_REFUSED(read(released_size - 8, given.flags), EVRING_INVALID_ARGUMENT, "size");
  EXPECT_REFUSED(read(released_size, 0), EVRING_UNSUPPORTED, "flag");
  EXPECT_EQ(read(sizeof(Later<Options>), given.flags).added, 7);

  const Later<Options> options = read(released_size, given.flags);
  EXPECT_EQ(options.added, kDefaultOfAdded);
  EXPECT_EQ(options.flags, given.flags);
  return options;
}

TEST(GrownStructs, EventOptionsOfTheReleasedSizeGetDefaultsForTheRest) {
  evring_event_options given = EVRING_EVENT_OPTIONS_INIT;
  given.flags = EVRING_EVENT_TIMED;
  given.label = "label";
  EXPECT_EQ(read_as_released(given, 48).label, given.label);
}

TEST(GrownStructs, WaitOptionsOfTheReleasedSizeGetDefaultsForTheRest) {
  std::uint32_t status = 0;
  evring_wait_options given = EVRING_WAIT_OPTIONS_INIT;
  given.flags = EVRING_WAIT_AHEAD;
  given.status = &status;
  EXPECT_EQ(read_as_released(given, 32).status, &status);
}

TEST(GrownStructs, PoolOptionsOfTheReleasedSizeGetDefaultsForTheRest) {
  evring_pool_options given = EVRING_POOL_OPTIONS_INIT;
  given.flags = EVRING_EVENT_LOCAL;
  given.no_reuse = UINT32_MAX;
  EXPECT_EQ(read_as_released(given, 16).no_reuse, UINT32_MAX);
}

TEST(GrownStructs, InfoOfTheReleasedSizeIsFilledAndNothingBeyondIt) {
  using Info = Later<evring_event_info>;
  constexpr std::uint32_t kReleasedSize = 440;
  Info known{};
  known.sequence = 5;
  std::memset(known.label, 'x', sizeof known.label - 1);

  const Truncated<Info> info({}, kReleasedSize);
  shm::write_info(known, *info.get());
  EXPECT_EQ(info.get()->size, kReleasedSize);
  EXPECT_EQ(info.get()->sequence, 5);
  EXPECT_STREQ(info.get()->label, known.label);

  const Truncated<Info> too_short({}, kReleasedSize - 8);
  EXPECT_REFUSED(shm::write_info(known, *too_short.get()), EVRING_INVALID_ARGUMENT, "size");
}

}  // namespace
}  // namespace test
}  // namespace evring
