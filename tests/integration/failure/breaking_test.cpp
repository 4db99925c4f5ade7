// What breaks an event on the host, what does not, and who is blamed.
#include <csignal>
#include <thread>
#include <vector>

#include "shm/host_record.hpp"
#include "shm/tenancy.hpp"
#include "tests/integration/failure/fixture.hpp"
#include "tests/support/container.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/stream.hpp"

namespace evring::test {
namespace {

ISOLATED_TEST(Death, FailsTheUnfinishedRecordsAndNamesTheCulprit) {
  const Daemon daemon;
  Event event({.name = "frames"});
  Peer recorder([&](Channel& parent) {
    set_label("rank 3");
    event.record(kHost);
    const Promise unfinished = event.begin();
    event.record(kHost);
    stand_by(parent);
  });
  Promise own = event.begin();
  Sleeper for_made(event.fence(2));
  Sleeper for_unmade(event.fence(1000));
  recorder.kill();

  EXPECT_EQ(for_made.verdict(), lost(recorder.pid()));
  EXPECT_EQ(for_unmade.verdict(), lost(recorder.pid()));
  const Broken broken = failure_of(event.fence(2));
  EXPECT_EQ(broken.sequence(), 2);
  EXPECT_EQ(broken.culprit().command, program_invocation_short_name);
  EXPECT_EQ(broken.culprit().label, "rank 3");
  EXPECT_NE(std::string(broken.what()).find("\"frames\""), std::string::npos) << broken.what();
  EXPECT_TRUE(event.fence(1).query());
  EXPECT_TRUE(event.fence(3).query());
  EXPECT_THROW(own.complete(), ProducerLost);
  EXPECT_THROW(static_cast<void>(event.query()), ProducerLost);
  EXPECT_THROW(event.record(kHost), ProducerLost);
}

ISOLATED_TEST(Death, OfAWaiterOrOfARecorderThatIsDoneHarmsNothing) {
  const Daemon daemon;
  Event event;
  Peer recorder([&](Channel& parent) {
    event.begin().complete();
    stand_by(parent);
  });
  Promise own = event.begin();
  Peer waiter([&](Channel& parent) {
    const Sleeper sleeper(event.fence());
    stand_by(parent);
  });
  Sleeper sleeper(event.fence());
  recorder.kill();
  waiter.kill();
  EXPECT_TRUE(is_intact(daemon, event));
  own.complete();
  EXPECT_EQ(sleeper.verdict(), kCompleted);
}

ISOLATED_TEST(Death, BreaksAnEventThatTheRecorderHadClosed) {
  const Daemon daemon;
  Peer recorder([](Channel& parent) {
    const Promise promise = Event().begin();
    parent.notify();
    parent.send(promise.fence().ipc_handle());
    sleep_until_killed();
  });
  const auto handle = recorder.receive<Handle>();
  recorder.kill();
  EXPECT_EQ(verdict_of(Fence::from_ipc_handle(handle)), lost(recorder.pid()));
}

ISOLATED_TEST(Death, IncludesExec) {
  const Daemon daemon;
  Event event;
  Child recorder([&] {
    const Promise promise = event.begin();
    exec({"sleep", "1000"});
  });
  EXPECT_EQ(verdict_of(event.fence(1)), lost(recorder.pid()));
  EXPECT_TRUE(recorder.process().running());
}

ISOLATED_TEST(Death, IncludesACleanExitWithAPromiseOpen) {
  const Daemon daemon;
  Event event;
  Child recorder([&] {
    const Promise promise = event.begin();
    exit_normally();
  });
  EXPECT_EQ(verdict_of(event.fence(1)), lost(recorder.pid()));
}

ISOLATED_TEST(Death, IsNotTheEndOfTheThreadThatAttached) {
  const Daemon daemon;
  Event event;
  in_child([&] {
    std::optional<Promise> promise;
    std::thread([&] { promise = event.begin(); }).join();
    EXPECT_TRUE(is_intact(daemon, event));
    promise->complete();
  });
  EXPECT_EQ(verdict_of(event.fence(1)), kCompleted);
}

ISOLATED_TEST(Death, FreesTheNameAndExpiresTheHandleOnceTheRingIsReused) {
  const Daemon daemon({.config = "[limits]\nevents_per_domain = 64"});
  Event first({.name = "job"});
  const Handle stale = first.ipc_handle();
  promiser_of(first).kill();
  EXPECT_THROW(Event::open("job"), NotFound);
  const Event second({.name = "job"});
  EXPECT_EQ(Event::open("job").ipc_handle(), second.ipc_handle());

  first.close();
  EXPECT_THROW(static_cast<void>(Event::from_ipc_handle(stale).query()), ProducerLost);
  const std::vector<Event> on_every_other_ring(63);
  EXPECT_THROW(Event::from_ipc_handle(stale), Expired);
}

ISOLATED_TEST(Death, SparesTheHandleOfAnEarlierRecordOnceTheRingIsReused) {
  const Daemon daemon({.config = "[limits]\nevents_per_domain = 64"});
  Event event;
  const Handle completed = event.record(kHost).ipc_handle();
  const Handle failed = event.fence(2).ipc_handle();
  promiser_of(event).kill();
  EXPECT_THROW(event.synchronize(), ProducerLost);
  event.close();
  settle(daemon);
  const std::vector<Event> on_every_ring(64);

  EXPECT_TRUE(Fence::from_ipc_handle(completed).query());
  EXPECT_THROW(Fence::from_ipc_handle(failed), Expired);
  const Event its_event = Event::from_ipc_handle(completed);
  EXPECT_THROW(static_cast<void>(its_event.query()), Expired);
  EXPECT_THROW(its_event.synchronize(), Expired);
  EXPECT_THROW(static_cast<void>(its_event.fence(2).query()), Expired);
}

ISOLATED_TEST(Abort, NamesWhoeverAskedFirstAndHowTheyAsked) {
  const Daemon daemon;
  const auto expect_abort = [](const std::string& reason, void (*act)(Event&)) {
    Event event;
    event.record(kHost);
    Sleeper sleeper(event.fence(2));
    const Peer culprit([&](Channel& parent) {
      set_label("operator");
      act(event);
      stand_by(parent);
    });
    EXPECT_EQ(sleeper.verdict(), aborted(culprit.pid()));
    event.abort("too late");
    EXPECT_EQ(failure_of(event.fence(2)).reason(), reason);
    EXPECT_EQ(failure_of(event.fence(2)).culprit().label, "operator");
    EXPECT_TRUE(event.fence(1).query());
  };
  expect_abort("stuck", [](Event& event) { event.abort("stuck"); });
  expect_abort("disk full", [](Event& event) { event.begin().fail("disk full"); });
  expect_abort("the promise of record 2 was dropped",
               [](Event& event) { static_cast<void>(event.begin()); });
}

ISOLATED_TEST(Producers, OnlyACloseOrAnExitWithZeroIsClean) {
  const Daemon daemon;
  const auto expect_end = [](evring_status cause, void (*leave)(Event&)) {
    Event event;
    Sleeper sleeper(event.fence(2));
    const Child producer([&] {
      event.declare_producer();
      event.record(kHost);
      leave(event);
    });
    EXPECT_EQ(sleeper.verdict(), (Verdict{cause, producer.pid()}));
    EXPECT_TRUE(event.query());
  };
  expect_end(EVRING_PRODUCER_CLOSED, [](Event& event) { event.close(); });
  expect_end(EVRING_PRODUCER_CLOSED, [](Event&) { exit_normally(0); });
  expect_end(EVRING_PRODUCER_LOST, [](Event&) { exit_normally(1); });
  expect_end(EVRING_PRODUCER_LOST, [](Event& event) { event.abandon(); });
  expect_end(EVRING_PRODUCER_LOST, [](Event& event) {
    const auto unwind = [&] {
      const Event owner = std::move(event);
      throw std::runtime_error("the producer fails");
    };
    EXPECT_THROW(unwind(), std::runtime_error);
  });
  expect_end(EVRING_PRODUCER_LOST, [](Event&) { raise(SIGKILL); });
  expect_end(EVRING_PRODUCER_LOST, [](Event&) { exec({"sleep", "1000"}); });
}

ISOLATED_TEST(Producers, TheEventLastsUntilAllHaveLeftAndNamesTheLastThatWasLost) {
  const Daemon daemon;
  Event event;
  Peer first = producer_of(event);
  Peer second = producer_of(event);
  Event third = Event::from_ipc_handle(event.ipc_handle(), {.producer = true});
  Event again = Event::from_ipc_handle(event.ipc_handle(), {.producer = true});
  first.kill();
  EXPECT_TRUE(is_intact(daemon, event));
  third.close();
  second.kill();
  EXPECT_TRUE(is_intact(daemon, event));
  again.close();
  EXPECT_EQ(verdict_of(event.fence(1)), lost(second.pid()));
}

ISOLATED_TEST(Producers, AnUnfinishedRecordBreaksTheEventThoughOthersRemain) {
  const Daemon daemon;
  Event event({.producer = true});
  Peer recorder = promiser_of(event);
  recorder.kill();
  EXPECT_EQ(verdict_of(event.fence(1)), lost(recorder.pid()));
}

ISOLATED_TEST(Recorders, OneThatHasChangedItsTitleIsBlamedByThat) {
  const Daemon daemon;
  Event event;
  Child worker([&](Channel& parent) {
    // What setproctitle() does to argv[0].
    std::fill_n(program_invocation_name, std::strlen(program_invocation_name), '\0');
    std::strcpy(program_invocation_name, "ray::W");
    const Promise promise = event.begin();
    parent.notify();
    sleep_until_killed();
  });
  worker.await();
  worker.kill();
  EXPECT_REFUSED(event.synchronize(), EVRING_PRODUCER_LOST, "(ray::W)");
}

ISOLATED_TEST(Recorders, OneInAnotherTimeNamespaceKeepsTheSameTime) {
  if (!may_unshare(CLONE_NEWTIME)) {
    GTEST_SKIP() << "needs the privilege to make a time namespace";
  }
  const Daemon daemon;
  Event event({.timed = true});
  const Fence start = event.record(kHost);
  in_child([&] {
    checked(unshare(CLONE_NEWTIME), "unshare");
    write_file("/proc/self/timens_offsets", "monotonic 86400 0\n");
    in_child([&] {
      event.record(kHost);
      EXPECT_THROW(event.fence(3).wait(kHost, {.timeout = kPatience,
                                               .ahead = true,
                                               .break_after = std::chrono::milliseconds(1)}),
                   Aborted);
    });
  });
  evring_elapsed elapsed{};
  ASSERT_EQ(evring_fence_elapsed(start.native(), event.fence(2).native(), &elapsed), EVRING_OK);
  const auto& [nanoseconds, error] = elapsed;
  EXPECT_GT(nanoseconds, 0);
  EXPECT_LT(std::chrono::nanoseconds(nanoseconds), kHangGuard);
}

ISOLATED_TEST(Recorders, OneThatIsPreemptedInAHostRecordIsWaitedFor) {
  const Daemon daemon;
  Event event;
  const shm::Arena arena = fetch_arena(daemon, event.ipc_handle());
  const shm::RingRef ring = ring_of(arena, event.ipc_handle());
  shm::Ledger ledger{};
  const shm::Claim halfway = shm::claim(*ring, shm::base_of(*ring), ledger, shm::Recorder::kHost);
  const std::jthread resumer([&] {
    EXPECT_TRUE(eventually([&] { return (ring->wake & shm::kSleeping) != 0; }));
    shm::complete_host_record(ring, halfway.position, false);
  });
  for (std::uint64_t sequence = 2; sequence <= 33; ++sequence) {
    EXPECT_EQ(event.record(kHost).sequence(), sequence);
  }
}

ISOLATED_TEST(Groups, ADeathBreaksEveryMemberAndNothingElse) {
  const Daemon daemon;
  Event upstream({.group = "pipeline"});
  Event downstream({.group = "pipeline"});
  const Event stranger({.group = "other"});
  downstream.record(kHost);
  Sleeper sleeper(downstream.fence(2));
  Peer recorder = promiser_of(upstream);
  recorder.kill();

  EXPECT_EQ(verdict_of(upstream.fence(1)), lost(recorder.pid()));
  EXPECT_THROW(downstream.record(kHost), ProducerLost);
  EXPECT_EQ(sleeper.verdict(), lost(recorder.pid()));
  EXPECT_TRUE(downstream.fence(1).query());
  EXPECT_TRUE(is_intact(daemon, stranger));
  EXPECT_TRUE(is_intact(daemon, Event({.group = "pipeline"})));
}

ISOLATED_TEST(Groups, ALostProducerSpreadsAndACleanCloseDoesNot) {
  const Daemon daemon;
  Event closing({.group = "pipeline"});
  Event dying({.group = "pipeline"});
  const Event member({.group = "pipeline"});
  Event::from_ipc_handle(closing.ipc_handle(), {.producer = true}).close();
  EXPECT_EQ(verdict_of(closing.fence(1)), closed(getpid()));
  EXPECT_TRUE(is_intact(daemon, member));

  Peer producer = producer_of(dying);
  producer.kill();
  EXPECT_EQ(verdict_of(member.fence(1)), lost(producer.pid()));
  EXPECT_EQ(verdict_of(closing.fence(1)), closed(getpid()));
}

}  // namespace
}  // namespace evring::test
