#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "daemon/arena/leases.hpp"
#include "tests/support/posix.hpp"

namespace evring::daemon {
namespace {

class HugePages : public testing::Test {
 protected:
  static constexpr shm::Capacity kCapacity{.events = 65'536, .clients = 1024};
  static constexpr std::uint32_t kBlocksInHugePage = 32;

  void SetUp() override {
    const shm::Arena other = shm::Arena::create(kCapacity);
    for (std::uint32_t block = 0; block < kBlocksInHugePage; ++block) {
      other.reserve_block(shm::Resource::kRings, block);
      if (!other.request_huge_page(block)) {
        GTEST_SKIP() << "the kernel gives no huge pages";
      }
    }
    if (most_memory_of_a_block(1); allocated() >= shm::kHugePageBytes) {
      GTEST_SKIP() << "the kernel gives huge pages unasked";
    }
  }

  // Leases that many, one at a time.
  std::uint64_t most_memory_of_a_block(std::uint32_t count) {
    std::uint64_t most = 0;
    while (count-- > 0) {
      const std::uint64_t before = allocated();
      leases_.grant(shm::Resource::kRings, 1, 1, 1);
      most = std::max(most, allocated() - before);
    }
    return most;
  }

 private:
  [[nodiscard]] std::uint64_t allocated() const {
    struct stat file{};
    test::checked(fstat(arena_.fd(), &file), "fstat");
    return file.st_blocks * 512;
  }

  const shm::Arena arena_ = shm::Arena::create(kCapacity);
  MemoryBudget memory_{std::uint64_t{1} << 30};
  Leases leases_{arena_, ArenaUsage(arena_), memory_};
};

TEST_F(HugePages, AreOnlyForTheRingsOfALargeArena) {
  EXPECT_LT(most_memory_of_a_block(127), shm::kHugePageBytes);
  EXPECT_EQ(most_memory_of_a_block(kBlocksInHugePage), shm::kHugePageBytes);
}

TEST_F(HugePages, AreNotAskedForAgainAfterARefusal) {
  test::checked(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), "prctl");
  most_memory_of_a_block(127 + kBlocksInHugePage);
  test::checked(prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0), "prctl");
  EXPECT_LT(most_memory_of_a_block(kBlocksInHugePage), shm::kHugePageBytes);
}

}  // namespace
}  // namespace evring::daemon
