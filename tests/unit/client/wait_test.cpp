#include <future>

#include "client/wait/flush.hpp"
#include "client/wait/watcher.hpp"
#include "tests/unit/client/fixture.hpp"

namespace evring::client::test {
namespace {

using namespace std::chrono_literals;
using shm::Outcome;

using WaitParts = Parts;

TEST_F(WaitParts, AHostWaitEndsWithItsRecordUnderEachPolicy) {
  for (const auto policy : {EVRING_WAIT_ADAPTIVE, EVRING_WAIT_BLOCKING, EVRING_WAIT_SPIN}) {
    Hold& event = new_event();
    const Record first = make_record(event);
    const Record second = make_record(event);
    EXPECT_EQ(await_outcome(first, policy, base::Deadline::after(1ms)), Outcome::kPending);
    auto outcomes = std::async(std::launch::async, [&] {
      const base::Deadline deadline = base::Deadline::after(kHangGuard);
      return std::pair(await_outcome(first, policy, deadline),
                       await_outcome(second, policy, deadline));
    });
    complete(first);
    break_event(event);
    EXPECT_EQ(outcomes.get(), std::pair(Outcome::kCompleted, Outcome::kFailed));
  }
}

TEST_F(WaitParts, AFlushWaitsForStreamRecordsAndNotForPromises) {
  make_record(new_event());
  const Record on_stream = make_record(new_event(), &context_);
  EXPECT_FALSE(flush(sessions_, base::Deadline::after(1ms)));
  complete(on_stream);
  EXPECT_TRUE(flush(sessions_, base::Deadline::after(kHangGuard)));
}

TEST_F(WaitParts, TheWatcherActsOnceForEachRecordThatIsNotCancelled) {
  auto& watcher = make_for_good<WatcherThread>("watch");
  watcher.start();
  auto& acted = make_for_good<std::array<std::atomic<int>, 100>>();
  std::vector<Record> records;
  for (std::uint64_t tag = 0; tag < acted.size(); ++tag) {
    watcher.add(records.emplace_back(make_record(new_event())), {this, tag},
                [&count = acted[tag]](Outcome) { ++count; });
  }
  watcher.cancel(this, 0);
  std::ranges::for_each(records, complete);
  const auto is_once = [](const std::atomic<int>& count) { return count == 1; };
  ASSERT_TRUE(eventually([&] { return std::ranges::count_if(acted, is_once) == 99; }));
  EXPECT_EQ(acted[0], 0);
}

TEST_F(WaitParts, ARecordWakesOnlyThoseWhoWatchItsRing) {
  const shm::Arena& arena = session_.slot.arena;
  const Record watched = make_record(new_event());
  const Record other = make_record(new_event());
  watched.ring().holders().add(1);
  MultiRingSleep sleep;
  EXPECT_EQ(sleep.watch(watched), shm::Outcome::kPending);
  complete(other);
  complete(watched);
  std::vector<const shm::Ring*> news;
  EXPECT_TRUE(sleep.read_news(news));
  EXPECT_EQ(news, std::vector<const shm::Ring*>{&*watched.ring()});
  EXPECT_EQ(arena.inbox(1)->bell + arena.header().activity + arena.daemon_inbox()->bell, 0U);
}

TEST_F(WaitParts, NewsThatOverflowsTheInboxOrComesWithoutHintsAsksForAFullLook) {
  std::vector<const shm::Ring*> news;
  const auto can_tell_after = [&](std::size_t records) {
    MultiRingSleep sleep;
    for (std::size_t i = 0; i < records; ++i) {
      const Record record = make_record(new_event());
      sleep.watch(record);
      complete(record);
    }
    return sleep.read_news(news);
  };
  EXPECT_TRUE(can_tell_after(128));
  EXPECT_FALSE(can_tell_after(129));
  session_.slot.arena.header().all_leave_hints = 0;
  EXPECT_FALSE(can_tell_after(1));
}

}  // namespace
}  // namespace evring::client::test
