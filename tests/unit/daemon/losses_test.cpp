// What a handle opens as once its ring has been reused.
#include "shm/losses.hpp"

#include "tests/unit/daemon/logic.hpp"

namespace evring::daemon {
namespace {

// One client, whose events all take turns on one ring.
class Losses : public Logic {
 protected:
  // These return the handle of an event that is gone.
  shm::Handle complete_one() {
    event_.complete(record());
    return reuse();
  }
  shm::Handle fail_one() {
    record();
    events().abort(event_.handle(), {base::Code::kProducerLost, "died", {77, "", ""}});
    return reuse();
  }

  std::uint64_t record() {
    return shm::claim(*event_.ring, event_.base, ledger_, shm::Recorder::kHost).position -
           event_.base;
  }

  shm::Handle reuse() {
    const shm::Handle old = event_.handle();
    event_.base = shm::try_create(event_.ring, client_.index(), {});
    return old;
  }

  void restart_and_adopt() {
    restart();
    domain_->adopt(descriptor_of(client_.arena()));
    advance(0s);
  }

  // As the library finds it, and through the daemon.
  void expect_completed(const shm::Handle& handle) {
    EXPECT_TRUE(shm::require_finished(event_.ring, handle.base));
    EXPECT_TRUE(events().query(handle, 0).completed);
  }
  void expect_expired(const shm::Handle& handle, const std::string& why) {
    EXPECT_REFUSED(shm::require_finished(event_.ring, handle.base), EVRING_EXPIRED, why);
    EXPECT_REFUSED(events().query(handle, 0), EVRING_EXPIRED, why);
  }

  FakeClient client_{*domain_};
  FakeEvent event_ = client_.create();
  shm::Ledger ledger_{};
};

TEST_F(Losses, EachEventKeepsItsOwnOutcomeAcrossRestarts) {
  std::vector<shm::Handle> completed;
  std::vector<shm::Handle> failed;
  for (int round = 0; round < 3; ++round) {
    completed.insert(completed.end(), {complete_one(), complete_one()});
    failed.insert(failed.end(), {fail_one(), fail_one()});
    restart_and_adopt();
  }
  for (const shm::Handle& handle : completed) {
    expect_completed(handle);
    EXPECT_TRUE(events().get(handle).finished);
  }
  for (const shm::Handle& handle : failed) {
    expect_expired(
        handle,
        "broke with ProducerLost and is gone: its record 1 never completed; culprit: pid 77");
  }
}

TEST_F(Losses, TheLast65536AreKeptInBoundedMemoryAndOlderOnesNeverPass) {
  const std::uint64_t memory_before = memory_.used();
  const shm::Handle completed = complete_one();
  const shm::Handle failed = fail_one();
  for (int count = 1; count < 65'536; ++count) {
    fail_one();
  }
  expect_completed(completed);
  expect_expired(failed, "never completed");

  const shm::Handle recent = complete_one();
  for (std::uint32_t count = 0; count <= shm::kLossBlockSize; ++count) {
    fail_one();
  }
  expect_expired(completed, "no longer known");
  expect_expired(failed, "no longer known");
  expect_completed(recent);
  EXPECT_EQ(memory_.used() - memory_before, 4160 * 1024);

  const std::uint64_t charged = domain_->status().memory_bytes;
  restart_and_adopt();
  EXPECT_EQ(domain_->status().memory_bytes, charged);
}

TEST_F(Losses, AFenceOutlivesTheFailureOfALaterRecord) {
  event_.complete(record());
  shm::Handle fence = fail_one();
  expect_expired(fence, "record 2 never completed");
  fence.made = true;
  fence.sequence = 1;
  EXPECT_TRUE(events().query(fence, 0).completed);
  EXPECT_REFUSED(events().query(fence, 2), EVRING_EXPIRED, "record 2 never completed");
  EXPECT_REFUSED(events().get(fence), EVRING_EXPIRED, "record 2 never completed");
  fence.sequence = 2;
  EXPECT_REFUSED(events().query(fence, 0), EVRING_EXPIRED, "record 2 never completed");
}

TEST_F(Losses, OneThatAnOlderDaemonDidNotLogNeverPasses) {
  const shm::Handle early = complete_one();
  fail_one();
  const shm::Handle hidden = complete_one();
  record();
  shm::mark_broken(*event_.ring, event_.base);
  event_.ring->lost_base = event_.base;
  shm::release_waiters(event_.ring);
  const shm::Handle unlogged = reuse();
  expect_expired(unlogged, "no longer known");

  const shm::Handle late = complete_one();
  fail_one();
  expect_expired(unlogged, "no longer known");
  expect_expired(hidden, "no longer known");
  expect_completed(early);
  expect_completed(late);
}

TEST_F(Losses, TheNextDaemonFinishesAnEntryFromAnyStep) {
  enum Step : std::uint8_t { kMarked, kTicketDrawn, kEntryTorn, kEntryWritten, kLinked, kRaised };
  const shm::Handle first = complete_one();
  fail_one();
  for (const Step died_after :
       {kMarked, kTicketDrawn, kEntryTorn, kEntryWritten, kLinked, kRaised}) {
    SCOPED_TRACE(died_after);
    const shm::Handle completed = complete_one();
    shm::Ring& ring = *event_.ring;
    record();
    shm::request_break_as_daemon(event_.ring, {});
    shm::mark_broken(ring, event_.base);
    if (died_after >= kTicketDrawn) {
      // Takes every step, and undoes those that the daemon did not reach.
      const std::uint64_t lost_base = ring.lost_base;
      const std::uint64_t last_loss = ring.last_loss;
      const std::uint64_t ticket = client_.arena().header().losses_next++;
      if (died_after >= kEntryTorn) {
        shm::log_loss(event_.ring, event_.base, ticket);
      }
      client_.arena().loss_entry(ticket).checksum &= died_after >= kEntryWritten ? UINT64_MAX : 0;
      ring.last_loss = died_after >= kLinked ? ring.last_loss.load() : last_loss;
      ring.lost_base = died_after >= kRaised ? ring.lost_base.load() : lost_base;
    }
    expect_completed(completed);
    restart_and_adopt();
    expect_expired(reuse(), "never completed");
    expect_completed(completed);
    expect_completed(first);
  }
}

TEST_F(Losses, NoDamageToAnEntryMakesAFailurePass) {
  const shm::Handle older = fail_one();
  const shm::Handle newer = fail_one();
  for (shm::Word64& word : client_.arena().loss_entry(1).words) {
    const std::uint64_t intact = word.fetch_xor(2);
    expect_expired(older, "no longer known");
    expect_expired(newer, "no longer known");
    word = intact;
  }
  // A link to the entry itself, with a good seal.
  event_.ring->last_loss = 2;
  shm::log_loss(event_.ring, event_.base, 1);
  expect_expired(older, "no longer known");
}

TEST_F(Losses, TheDaemonFollowsNoLinkToPagesThatItHasNotPaidFor) {
  const shm::Handle failed = fail_one();
  const blkcnt_t blocks = blocks_allocated(client_.arena());
  event_.ring->last_loss = 60'000;
  EXPECT_REFUSED(events().query(failed, 0), EVRING_EXPIRED, "no longer known");
  EXPECT_EQ(blocks_allocated(client_.arena()), blocks);
}

TEST_F(Losses, AnEventStillBreaksWithNoMemoryForItsEntry) {
  const std::uint64_t rest = memory_.total() - memory_.used();
  ASSERT_TRUE(memory_.try_take(rest));
  const shm::Handle unlogged = fail_one();
  memory_.give_back(rest);
  const shm::Handle completed = complete_one();
  fail_one();
  expect_expired(unlogged, "no longer known");
  expect_completed(completed);
}

using ArenasWithNoLog = Logic;

TEST_F(ArenasWithNoLog, StayForLateHandlesUntilAnEventHasFailedInThem) {
  const shm::Arena old = shm::Arena::create({.events = 64, .clients = 4, .losses = 0});
  domain_->adopt(descriptor_of(old));
  sleep_through(60s);
  FakeClient recorder(*domain_);
  ASSERT_EQ(recorder.arena().id(), old.id());

  const FakeEvent event = recorder.create();
  recorder.record(event, shm::Recorder::kHost);
  recorder.die();
  advance(0s);
  ASSERT_TRUE(shm::try_create(event.ring, shm::kNoClient, {}));
  EXPECT_REFUSED(events().query(event.handle(), 0), EVRING_EXPIRED, "no longer known");

  restart();
  domain_->adopt(descriptor_of(old));
  sleep_through(35s);
  EXPECT_NE(FakeClient(*domain_).arena().geometry().losses.count, 0);
}

}  // namespace
}  // namespace evring::daemon
