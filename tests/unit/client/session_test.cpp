#include <set>
#include <thread>

#include "tests/unit/client/fixture.hpp"

namespace evring::client::test {
namespace {

using SessionParts = Parts;

TEST_F(SessionParts, ClosedEventsGiveTheirRingsBackWithoutAFurtherLease) {
  std::set<std::pair<std::uint32_t, std::uint64_t>> events;
  for (int i = 0; i < 1000; ++i) {
    Hold& hold = new_event();
    events.emplace(hold.ring.index(), hold.base);
    complete(make_record(hold));
    session_.holds.release(hold);
  }
  EXPECT_EQ(events.size(), 1000U);
  EXPECT_EQ(blocks_leased(shm::Resource::kRings), 1U);
  EXPECT_EQ(blocks_leased(shm::Resource::kLedgers), 1U);
}

TEST_F(SessionParts, APendingRecordKeepsItsRingAfterTheClose) {
  Hold& hold = new_event();
  const std::uint64_t base = hold.base;
  const Record pending = make_record(hold, &context_);
  session_.holds.release(hold);
  for (int i = 0; i < 200; ++i) {
    session_.holds.release(new_event());
  }
  std::vector<std::uint64_t> found;
  const auto note = [&](const Record& record) { found.push_back(record.position); };
  session_.for_each_stream_record(&context_, note);
  session_.for_each_stream_record(&make_for_good<FakeContext>(), note);
  EXPECT_EQ(found, std::vector{pending.position});

  complete(pending);
  for (int i = 0; i < 200; ++i) {
    session_.holds.release(new_event());
  }
  EXPECT_TRUE(session_.ledgers.pending_stream_records().empty());
  EXPECT_EQ(session_.holds.open_if_live(hold.ring.index(), base), nullptr);
}

TEST_F(SessionParts, ADeadlineHoldsItsEventUntilTheRecordIsOver) {
  Hold& hold = new_event();
  session_.deadlines.post(hold,
                          {.kind = shm::kStreamWaiter, .position = hold.base + 1, .since = {}});
  const Record record = make_record(hold);
  session_.holds.release(hold);
  session_.deadlines.sweep();
  EXPECT_FALSE(hold.ring.holders().empty());
  complete(record);
  session_.deadlines.sweep();
  EXPECT_TRUE(hold.ring.holders().empty());
}

TEST_F(SessionParts, APastPeaksLeasesAreOfferedAndComeBackWithoutACallUnlessTaken) {
  const auto peak = [this] {
    std::vector<Record> records;
    while (records.size() < 1000) {
      Hold& hold = new_event();
      session_.deadlines.post(hold,
                              {.kind = shm::kStreamWaiter, .position = hold.base + 1, .since = {}});
      records.push_back(make_record(hold));
      session_.holds.release(hold);
    }
    std::ranges::for_each(records, complete);
    session_.deadlines.sweep();
  };
  // As the daemon does, if `is_taking`.
  const auto count_offers = [this](shm::Resource resource, bool is_taking) {
    std::uint32_t offers = 0;
    for (std::uint32_t block = 0; block < blocks_leased(resource); ++block) {
      shm::Word32& offer = session_.slot.arena.block(resource, block).offered_by;
      offers += (is_taking ? offer.exchange(0) : offer.load()) != 0 ? 1 : 0;
    }
    return offers;
  };
  peak();
  peak();
  EXPECT_EQ(blocks_leased(shm::Resource::kLedgers), 16U);
  EXPECT_EQ(count_offers(shm::Resource::kWaiters, false), 14U);
  EXPECT_EQ(count_offers(shm::Resource::kLedgers, true), 14U);
  peak();
  EXPECT_EQ(blocks_leased(shm::Resource::kLedgers), 16U + 14U);
}

TEST_F(SessionParts, RingsThatOthersHoldDoNotHideTheVacantOnes) {
  for (int i = 0; i < 60; ++i) {
    Hold& hold = new_event();
    hold.ring.holders().add(1);
    session_.holds.release(hold);
  }
  is_daemon_away_ = true;
  for (int i = 0; i < 10'000; ++i) {
    session_.holds.release(new_event());
  }
  std::ranges::for_each(std::array<int, 4>{}, [this](int) { new_event(); });
  EXPECT_THROW(new_event(), base::Error);
}

TEST_F(SessionParts, AFullReportStillHasRoomForAThreadAndCountsTheRest) {
  const WaitReport::Wait wait = make_record(new_event()).waited_for_since({});
  std::vector<WaitReport::Place> places(200);
  for (WaitReport::Place& place : places) {
    session_.wait_report.report(place, WaitReport::Who::kAlternative, wait);
  }
  EXPECT_EQ(session_.slot.shared().unshown_waits,
            places.size() - std::ranges::count(places, true, &WaitReport::Place::is_reported));
  EXPECT_FALSE(places.back().is_reported());
  WaitReport::Place thread;
  session_.wait_report.report(thread, WaitReport::Who::kThread, wait);
  EXPECT_TRUE(thread.is_reported());
  places.clear();
  EXPECT_EQ(session_.slot.shared().unshown_waits, 0U);
}

TEST_F(SessionParts, ThreadsCreateRecordAndCloseWhileAnotherListsThePendingRecords) {
  Hold& shared = new_event();
  {
    const std::jthread lister([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        session_.for_each_stream_record(nullptr, [](const Record& record) {
          EXPECT_NE(record.outcome(), shm::Outcome::kFailed);
        });
        std::this_thread::yield();
      }
    });
    std::vector<std::jthread> recorders(3);
    for (std::jthread& recorder : recorders) {
      recorder = std::jthread([&] {
        for (int i = 0; i < 500; ++i) {
          Hold& own = new_event();
          complete(make_record(own, &context_));
          complete(make_record(shared, &context_));
          session_.holds.release(own);
        }
      });
    }
  }
  EXPECT_EQ(shared.ring->read - shared.base, 1500U);
  EXPECT_TRUE(session_.ledgers.pending_stream_records().empty());
}

}  // namespace
}  // namespace evring::client::test
