// The default deadline of a wait ahead, which must end a hopeless wait and harm nothing else.
#include "tests/unit/daemon/logic.hpp"

namespace evring::daemon {
namespace {

// A reader that waits ahead for the first record of a trainer's event.
class DefaultDeadlines : public Logic {
 protected:
  static constexpr auto kDefault = 600s;

  DefaultDeadlines() { wait(reader_, 1); }

  void wait(FakeClient& client, std::uint64_t sequence,
            std::uint32_t flags = shm::kOnlyIfDeserted) {
    client.hold(event_);
    client.wait_ahead(event_, sequence, now_, kDefault, flags);
  }

  std::optional<base::Nanos> breaks_in() {
    return domain_->inspector().list_waits({}, 10).items.at(0).breaks_in;
  }

  void expect_spared() {
    sleep_through(kDefault + 10s);
    EXPECT_FALSE(event_.is_broken());
    EXPECT_EQ(breaks_in(), std::nullopt);
  }

  void expect_deserted() {
    EXPECT_REFUSED(
        events().query(event_.handle(), 1), EVRING_ABORTED,
        "a stream waited ahead for record 1 for over 600 s, and nobody is left to make it");
  }

  FakeClient trainer_{*domain_};
  FakeClient reader_{*domain_};
  FakeEvent event_ = trainer_.create();
};

TEST_F(DefaultDeadlines, AnIdleReaderLeavesALiveProducerAndItsGroupUnharmed) {
  const FakeEvent gradients = trainer_.create();
  for (const FakeEvent& member : {event_, gradients}) {
    member.ring->group = shm::hash_group("job");
    shm::write_labels(member.ring, {"job", ""});
  }
  trainer_.produce(event_);
  wait(trainer_, 1);  // So that only its being a producer speaks for it.
  expect_spared();
  EXPECT_FALSE(gradients.is_broken());

  // The group is real, and an explicit deadline is not so forbearing.
  wait(reader_, 1, 0);
  sleep_through(kDefault);
  EXPECT_TRUE(gradients.is_broken());
}

TEST_F(DefaultDeadlines, TheWaitEndsWithinASecondOfAnUndeclaredRecordersDeath) {
  expect_spared();
  EXPECT_EQ(advance(1s), 1s) << "an overdue wait keeps the daemon awake";
  trainer_.die();
  sleep_through(1s);
  expect_deserted();
}

TEST_F(DefaultDeadlines, AHolderThatClosesIsNoticedByTheNextDaemonToo) {
  expect_spared();
  restart();
  domain_->adopt(descriptor_of(reader_.arena()));
  expect_spared();
  trainer_.close(event_);
  sleep_through(1s);
  expect_deserted();
}

TEST_F(DefaultDeadlines, ADesertedEventBreaksOnTimeAndNotBefore) {
  trainer_.close(event_);
  sleep_through(kDefault - 1s);
  EXPECT_EQ(breaks_in(), 1s);
  sleep_through(1s);
  expect_deserted();
}

TEST_F(DefaultDeadlines, ReadersDoNotKeepEachOtherWaiting) {
  trainer_.close(event_);
  FakeClient other(*domain_);
  wait(other, 2, shm::kOnlyIfDeserted | shm::kOneOfSeveral);
  expect_spared();
  wait(other, 2);
  sleep_through(1s);
  expect_deserted();
}

TEST_F(DefaultDeadlines, ARecordThatHasBeenMadeMayTakeAnyTime) {
  reader_.record(event_, shm::Recorder::kGpu);
  trainer_.close(event_);
  wait(reader_, 2, shm::kOnlyIfDeserted);
  sleep_through(kDefault - 1s);
  reader_.record(event_, shm::Recorder::kGpu);
  expect_spared();
}

TEST_F(DefaultDeadlines, AnEventThatTheDaemonKeepsAwaitsItsRecordUntilDeleted) {
  trainer_.close(event_);
  event_.ring->daemon_holds |= shm::kKept;
  expect_spared();
  events().remove(event_.handle());
  sleep_through(1s);
  expect_deserted();
}

TEST_F(DefaultDeadlines, AProducersEndIsNotMistakenForDesertion) {
  trainer_.produce(event_);
  expect_spared();
  shm::withdraw_producer(event_.ring, trainer_.index(), base::Code::kProducerClosed);
  trainer_.close(event_);
  shm::wake_daemon(event_.ring);
  advance(1s);
  EXPECT_REFUSED(events().query(event_.handle(), 1), EVRING_PRODUCER_CLOSED, "closed");
}

}  // namespace
}  // namespace evring::daemon
