#include "shm/journal.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "tests/unit/shm/support.hpp"

namespace evring::shm {
namespace {

class Journal : public testing::Test {
 protected:
  void write(std::uint64_t position) const { write_journal(arena_, {.position = position}); }

  const Arena arena_ = Arena::create({.events = kBlockSize, .clients = 1});
  const std::uint32_t size_ = arena_.geometry().journal.count;
  JournalReader reader_{arena_};
  std::vector<JournalEntry> entries_;
};

TEST_F(Journal, KeepsTheNewestEntriesAndCountsTheRest) {
  for (std::uint64_t i = 0; i < size_ + 10; ++i) {
    write(i);
  }
  EXPECT_EQ(reader_.read(entries_, 3), 10);
  EXPECT_EQ(entries_.size(), 3);
  EXPECT_EQ(reader_.read(entries_, size_), 0);
  ASSERT_EQ(entries_.size(), size_);
  EXPECT_EQ(entries_.front().position, 10);
  EXPECT_EQ(entries_.back().position, size_ + 9);
}

TEST_F(Journal, AWriterThatDiesHalfwayDelaysOneReadAndLosesOneEntry) {
  ++arena_.header().journal_next;
  write(7);
  EXPECT_EQ(reader_.read(entries_, size_), 0);
  EXPECT_TRUE(entries_.empty());
  EXPECT_EQ(reader_.read(entries_, size_), 1);
  ASSERT_EQ(entries_.size(), 1);
  EXPECT_EQ(entries_[0].position, 7);
}

TEST_F(Journal, RacingWritersNeverYieldATornEntryAndNothingGoesUncounted) {
  constexpr std::uint64_t kEach = 20'000;
  std::atomic<int> running = 2;
  const auto work = [&](std::uint64_t writer) {
    for (std::uint64_t i = 0; i < kEach; ++i) {
      write_journal(arena_, {.base = writer, .position = i, .stream = writer * kEach + i});
    }
    --running;
  };
  const std::jthread first(work, 1);
  const std::jthread second(work, 2);
  std::uint64_t lost = 0;
  for (int last_reads = 2; last_reads > 0; lost += reader_.read(entries_, size_)) {
    last_reads -= running == 0 ? 1 : 0;
  }
  EXPECT_EQ(entries_.size() + lost, 2 * kEach);
  for (const JournalEntry& entry : entries_) {
    ASSERT_EQ(entry.stream, entry.base * kEach + entry.position);
  }
}

}  // namespace
}  // namespace evring::shm
