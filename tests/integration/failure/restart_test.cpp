// The daemon dies and comes back.
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "base/socket_files.hpp"
#include "shm/handle.hpp"
#include "tests/integration/failure/fixture.hpp"
#include "tests/support/board.hpp"
#include "tests/support/shared.hpp"

namespace evring::test {
namespace {

using namespace std::chrono_literals;

shm::ArenaId arena_of(const Handle& handle) { return shm::decode(handle.bytes()).arena; }

void ping_pong_through(const std::function<void(Daemon&)>& end_daemon) {
  Daemon daemon;
  Event ping({.name = "ping"});
  Event pong({.name = "pong"});
  const Shared<Payload> payload;
  Peer echo([&](Channel& parent) {
    attach();
    parent.notify();
    for (std::uint64_t round = 1;; ++round) {
      ping.fence(round).synchronize(kHangGuard);
      payload->check(round);
      pong.record(kHost, round);
    }
  });
  std::uint64_t rounds = 0;
  const auto play_around = [&](const auto& disturb) {
    for (int i = 0; i < 500; ++i) {
      payload->fill(++rounds);
      ping.record(kHost, rounds);
      if (i == 0) {
        disturb();
      }
      pong.fence(rounds).synchronize(kHangGuard);
    }
  };
  for (int restart = 0; restart < 3; ++restart) {
    play_around([&] { end_daemon(daemon); });
    play_around([&] { daemon.start(); });
    EXPECT_EQ(Event::open("ping").ipc_handle(), ping.ipc_handle());
  }
  EXPECT_EQ(payload->matches, rounds);
}

ISOLATED_TEST(Restart, AfterAKillLosesNoRound) {
  ping_pong_through([](Daemon& daemon) { daemon.kill(); });
}

ISOLATED_TEST(Restart, AfterACleanStopLosesNoRound) {
  ping_pong_through([](Daemon& daemon) { EXPECT_EQ(daemon.stop(), 0); });
}

ISOLATED_TEST(Restart, KeepsNamesHandlesHoldsAndDebts) {
  Daemon daemon({.config = "[limits]\nevents_per_domain = 64"});
  Event event({.name = "kept"});
  const Handle handle = event.ipc_handle();
  Peer recorder = promiser_of(event);
  event.close();
  daemon.restart();

  in_child([&] {
    const std::vector<Event> on_every_other_ring(63);
    EXPECT_THROW(Event(), QuotaExceeded);
  });
  EXPECT_THROW(Event({.name = "kept"}), AlreadyExists);
  const Event by_name = Event::open("kept");
  EXPECT_EQ(by_name.ipc_handle(), handle);
  EXPECT_FALSE(Event::from_ipc_handle(handle).query());
  recorder.kill();
  EXPECT_EQ(verdict_of(by_name.fence()), lost(recorder.pid()));
}

ISOLATED_TEST(Restart, ANewcomerThatComesFirstJoinsTheOldArena) {
  Daemon daemon;
  const Event event({.name = "old"});
  daemon.kill();
  Peer newcomer([&](Channel& parent) {
    setenv("EVRING_DAEMON_TIMEOUT", "60", 1);
    parent.notify();
    EXPECT_EQ(arena_of(Event().ipc_handle()), arena_of(event.ipc_handle()));
    Event::open("old").record(kHost);
  });
  daemon.start();
  newcomer.join();
  EXPECT_TRUE(event.fence(1).query());
}

ISOLATED_TEST(Restart, AStoppedClientKeepsItsPromiseWhenAnotherHandsTheArenaBack) {
  Daemon daemon;
  Event event({.name = "slow", .producer = true});
  Peer recorder([&](Channel& parent) {
    Promise promise = event.begin();
    parent.notify();
    parent.await();
    promise.complete();
  });
  recorder.suspend();
  daemon.restart();
  EXPECT_FALSE(Event::open("slow").query());
  EXPECT_TRUE(is_intact(daemon, event));
  recorder.resume();
  recorder.notify();
  EXPECT_EQ(verdict_of(event.fence(1)), kCompleted);
}

ISOLATED_TEST(Restart, AStoppedSoleClientBringsItsArenaBackLaterAndWinsAClashOfNames) {
  Daemon daemon;
  Child old_client([](Channel& parent) {
    Event contested({.name = "contested"});
    const Promise promise = contested.begin();
    parent.send(contested.ipc_handle());
    Event::from_ipc_handle(parent.receive<Handle>()).record(kHost);
    sleep_until_killed();
  });
  const auto older = old_client.receive<Handle>();
  old_client.suspend();
  daemon.restart();

  const Event younger({.name = "contested"});
  ASSERT_NE(arena_of(younger.ipc_handle()), arena_of(older));
  in_child([&] {
    setenv("EVRING_DAEMON_TIMEOUT", "0.2", 1);
    EXPECT_THROW(Event::from_ipc_handle(older), Unavailable);
  });
  old_client.resume();
  const Event foreign = Event::from_ipc_handle(older);
  EXPECT_FALSE(foreign.query());
  EXPECT_EQ(Event::open("contested").ipc_handle(), older);
  EXPECT_STREQ(younger.info().name, "");

  old_client.send(younger.ipc_handle());
  EXPECT_EQ(verdict_of(younger.fence(1)), kCompleted);
  old_client.kill();
  EXPECT_EQ(verdict_of(foreign.fence(1)), lost(old_client.pid()));
}

ISOLATED_TEST(Restart, WhatHappenedInTheGapTakesEffectAfterIt) {
  Daemon daemon;
  Event owed({.group = "job"});
  const Event member({.group = "job"});
  Event produced;
  Event abandoned;
  Event closing;
  Event closer = Event::from_ipc_handle(closing.ipc_handle(), {.producer = true});
  Peer recorder = promiser_of(owed);
  Peer producer = producer_of(produced);
  Sleeper for_owed(owed.fence(1));
  Sleeper for_abandoned(abandoned.fence(1));

  daemon.kill();
  recorder.kill();
  producer.kill();
  abandoned.abort("in the gap");
  closer.close();
  EXPECT_THROW(owed.synchronize(20ms), Timeout);
  daemon.start();

  EXPECT_EQ(for_owed.verdict(), lost(recorder.pid()));
  EXPECT_EQ(verdict_of(member.fence(1)), lost(recorder.pid()));
  EXPECT_EQ(verdict_of(produced.fence(1)), lost(producer.pid()));
  EXPECT_EQ(for_abandoned.verdict(), aborted(getpid()));
  EXPECT_EQ(verdict_of(closing.fence(1)), closed(getpid()));
  settle(daemon);
  EXPECT_EQ(census_of(fetch_arena(daemon, owed.ipc_handle())), (Census{.clients = 1, .rings = 5}));
}

ISOLATED_TEST(Restart, InTheGapTheFastPathWorksAndTheRestGivesUp) {
  setenv("EVRING_DAEMON_TIMEOUT", "1", 1);
  Daemon daemon;
  const Event named({.name = "named"});
  daemon.kill();
  for (int i = 0; i < 1000; ++i) {
    Event event;
    Promise promise = event.begin();
    const Event opened = Event::from_ipc_handle(event.ipc_handle());
    EXPECT_FALSE(opened.query());
    promise.complete();
    EXPECT_TRUE(opened.query());
  }
  EXPECT_THROW(Event::open("named"), Unavailable);
}

ISOLATED_TEST(Restart, TheEmbeddedDaemonComesBackByItself) {
  const TempDir dir;
  apply({{"EVRING_SOCKET", std::nullopt}, {"EVRING_EMBEDDED_DIR", dir.path()}});
  const auto kill_daemon = [lock = base::lock_file_of(base::socket_in(dir.path()))] {
    const pid_t pid = std::stoi(read_file(lock));
    EXPECT_EQ(kill(pid, SIGKILL), 0);
    return pid;
  };
  const Shared<pid_t> first;
  in_child([&] {
    Event event({.name = "survivor"});
    const Event bystander({.name = "bystander"});
    Peer recorder = promiser_of(event);
    *first = kill_daemon();
    recorder.kill();
    EXPECT_EQ(verdict_of(event.fence(1)), lost(recorder.pid()));
    EXPECT_EQ(Event::open("bystander").ipc_handle(), bystander.ipc_handle());
  });
  EXPECT_NE(kill_daemon(), *first);
}

ISOLATED_TEST(Restart, ASecondDaemonNeverStealsALiveSocket) {
  Daemon daemon;
  const Event event({.name = "mine"});
  const auto expect_refusal = [&] {
    const CommandResult second =
        run_command({program_path("evringd"), "--socket", daemon.socket()});
    EXPECT_EQ(second.exit_code, 1);
    EXPECT_NE(second.err.find("already serving"), std::string::npos) << second.err;
  };
  expect_refusal();
  // Neither a tidied folder nor a daemon that does not answer is an invitation.
  std::filesystem::remove(base::lock_file_of(daemon.socket()));
  daemon.suspend();
  expect_refusal();
  daemon.resume();
  in_child([&] { EXPECT_EQ(Event::open("mine").ipc_handle(), event.ipc_handle()); });
}

}  // namespace
}  // namespace evring::test
