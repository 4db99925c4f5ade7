// Broken rings that a GPU may still write to.
#include "shm/ring.hpp"
#include "tests/unit/daemon/logic.hpp"

namespace evring::daemon {
namespace {

class Retirement : public Logic {
 protected:
  // An event that is aborted with so many stream records pending, and then closed.
  FakeEvent aborted(int records) {
    const FakeEvent event = recorder_.create();
    shm::Ledger ledger{};
    for (int i = 0; i < records; ++i) {
      shm::claim(*event.ring, event.base, ledger, shm::Recorder::kGpu);
    }
    events().abort(event.handle(), {});
    recorder_.close(event);
    return event;
  }

  // The GPU's write, and then the daemon's next look.
  void land(const FakeEvent& event, std::uint64_t sequence) {
    event.complete(sequence);
    sleep_through(100ms);
    EXPECT_GE(event.signal(sequence), event.base + shm::kMaxAhead);
  }

  std::uint64_t retired() { return domain_->status().retired_rings; }

  FakeClient recorder_{*domain_};
};

TEST_F(Retirement, EndsOnceEveryWriteHasLandedAndChangesNoOutcome) {
  const FakeEvent event = aborted(2);
  sleep_through(1h);
  land(event, 2);
  EXPECT_EQ(retired(), 1);
  EXPECT_TRUE(shm::is_occupied(event.ring));
  land(event, 1);
  EXPECT_EQ(retired(), 0);
  EXPECT_FALSE(shm::is_occupied(event.ring));
  EXPECT_REFUSED(events().query(event.handle(), 1), EVRING_ABORTED, "record 1");
}

TEST_F(Retirement, OfOneStreamsManyRecordsOnASlotTheLastCounts) {
  const FakeEvent event = aborted(33);
  for (std::uint64_t sequence = 1; sequence <= 32; ++sequence) {
    land(event, sequence);
  }
  EXPECT_EQ(retired(), 1);
  land(event, 33);
  EXPECT_EQ(retired(), 0);
}

TEST_F(Retirement, GoesOnIfAnotherStreamsEarlierWriteMayStillCome) {
  const FakeEvent event = aborted(33);
  event.ring->last_slot_wait = event.base + 33;
  for (std::uint64_t sequence = 2; sequence <= 33; ++sequence) {
    land(event, sequence);
  }
  EXPECT_EQ(retired(), 1);
  land(event, 1);
}

TEST_F(Retirement, ADeadRecordersWriteIsUndoneADayLaterAndByTheNextDaemon) {
  FakeClient victim(*domain_);
  const FakeEvent event = victim.create();
  victim.record(event, shm::Recorder::kGpu);
  victim.record(event, shm::Recorder::kGpu);
  victim.die();
  advance(0s);
  advance(24h);
  for (std::uint32_t i = 1; i < kLimits.events_per_domain; ++i) {
    ASSERT_NE(recorder_.create().ring.index(), event.ring.index());
  }
  land(event, 1);
  restart();
  domain_->adopt(descriptor_of(recorder_.arena()));
  land(event, 2);
  EXPECT_REFUSED(events().query(event.handle(), 1), EVRING_PRODUCER_LOST, "died");
}

TEST_F(Retirement, WritesThatNeverLandCannotFillTheDomain) {
  constexpr std::uint32_t kMostKept = kLimits.events_per_domain / 64;
  const FakeEvent oldest = aborted(1);
  for (std::uint32_t i = 0; i < kMostKept; ++i) {
    aborted(1);
  }
  sleep_through(59s);
  EXPECT_EQ(retired(), kMostKept + 1);
  sleep_through(2s);
  EXPECT_EQ(retired(), kMostKept);
  EXPECT_FALSE(shm::is_occupied(oldest.ring));
}

TEST_F(Retirement, SparesARingThatNoGpuCanStillWriteTo) {
  const FakeEvent event = recorder_.create();
  recorder_.record(event, shm::Recorder::kGpu);
  event.complete(1);
  recorder_.record(event, shm::Recorder::kHost);
  recorder_.die();
  advance(0s);
  EXPECT_TRUE(event.is_broken());
  EXPECT_FALSE(shm::is_occupied(event.ring));
}

TEST_F(Retirement, DoesNotAwaitRecordsThatWereKeptFromTheGpu) {
  const FakeEvent event = recorder_.create();
  shm::Ledger ledger{};
  const auto claim = [&] {
    return shm::claim(*event.ring, event.base, ledger, shm::Recorder::kGpu);
  };
  claim();
  shm::keep_from_gpu(*event.ring, claim());
  const shm::Claim overtaken_by_the_break = claim();
  events().abort(event.handle(), {});
  shm::keep_from_gpu(*event.ring, overtaken_by_the_break);
  sleep_through(1s);
  EXPECT_EQ(retired(), 1);
  land(event, 1);
  EXPECT_EQ(retired(), 0);
}

}  // namespace
}  // namespace evring::daemon
