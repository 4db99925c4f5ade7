// Ways in which sharing events between processes has gone wrong for people before.
#include <sched.h>
#include <sys/mount.h>

#include <array>
#include <ctime>
#include <fstream>
#include <list>
#include <thread>
#include <vector>

#include "shm/tenancy.hpp"
#include "tests/integration/failure/fixture.hpp"
#include "tests/support/board.hpp"
#include "tests/support/container.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/shared.hpp"

namespace evring::test {
namespace {

using namespace std::chrono_literals;

// One producer, eight readers and two buffers. The last reader pauses in the middle of a read.
class Broadcast {
 public:
  static constexpr std::uint64_t kRounds = 100;
  static constexpr std::uint64_t kPausedRound = 50;

  Broadcast() {
    for (std::size_t i = 0; i < read_.size(); ++i) {
      readers_.emplace_back([this, i](Channel& parent) { read(i, parent); });
    }
  }

  // Fills the next buffer once every reader is done with what it held.
  void produce(Duration timeout = kHangGuard) {
    const std::uint64_t round = filled_.fence().sequence() + 1;
    for (const Event& read : read_) {
      read.fence(round > 2 ? round - 2 : 0).synchronize(timeout);
    }
    (*buffers_)[round % 2].fill(round);
    filled_.record(kHost);
  }

  void produce_until(std::uint64_t round) {
    while (filled_.fence().sequence() < round) {
      produce();
    }
  }

  std::list<Peer>& readers() { return readers_; }

 private:
  void read(std::size_t reader, Channel& parent) {
    set_label(base::concat("reader ", reader));
    read_[reader].declare_producer();
    parent.notify();
    for (std::uint64_t round = 1; round <= kRounds; ++round) {
      filled_.fence(round).synchronize(kHangGuard);
      if (reader == read_.size() - 1 && round == kPausedRound) {
        parent.notify();
        parent.await();
      }
      EXPECT_TRUE((*buffers_)[round % 2].holds(round)) << "round " << round;
      read_[reader].record(kHost);
    }
  }

  Shared<std::array<Payload, 2>> buffers_;
  Event filled_;
  std::array<Event, 8> read_;
  std::list<Peer> readers_;
};

ISOLATED_TEST(Scenario, ASlowReaderKeepsItsBufferFromBeingReused) {
  const Daemon daemon;
  Broadcast broadcast;
  broadcast.produce_until(Broadcast::kPausedRound + 1);
  broadcast.readers().back().await();
  EXPECT_THROW(broadcast.produce(50ms), Timeout);
  broadcast.readers().back().notify();
  broadcast.produce_until(Broadcast::kRounds);
  for (Peer& reader : broadcast.readers()) {
    reader.join();
  }
}

ISOLATED_TEST(Scenario, AKilledReaderIsNamedToTheProducer) {
  const Daemon daemon;
  Broadcast broadcast;
  broadcast.produce_until(Broadcast::kPausedRound + 1);
  Peer& victim = broadcast.readers().back();
  victim.await();
  victim.kill();
  try {
    broadcast.produce();
    ADD_FAILURE() << "the dead reader's buffer was reused";
  } catch (const ProducerLost& error) {
    EXPECT_EQ(error.culprit().pid, victim.pid());
    EXPECT_EQ(error.culprit().label, "reader 7");
    EXPECT_EQ(error.sequence(), Broadcast::kPausedRound);
  }
}

// Passes a word a round to another process, which may lag by a window of them.
void pass_rounds(Event& sent, Event& taken, std::uint64_t first, std::uint64_t last) {
  constexpr std::uint64_t kWindow = 256;
  const Shared<std::array<std::uint64_t, kWindow>> words;
  Child receiver([&] {
    for (std::uint64_t round = first; round <= last; ++round) {
      sent.fence(round).synchronize(kHangGuard);
      ASSERT_EQ((*words)[round % kWindow], round);
      taken.record(kHost, round);
    }
  });
  for (std::uint64_t round = first; round <= last; ++round) {
    taken.fence(round > kWindow ? round - kWindow : 0).synchronize(kHangGuard);
    ASSERT_FALSE(sent.fence(round).query());
    (*words)[round % kWindow] = round;
    sent.record(kHost, round);
  }
  receiver.join();
  EXPECT_EQ(taken.fence().sequence(), last);
}

ISOLATED_TEST(Scenario, AMillionRoundsOnOneImportEachPairWithTheirRecord) {
  const Daemon daemon;
  Event sent;
  Event taken;
  pass_rounds(sent, taken, 1, kLongRun);
}

ISOLATED_TEST(Scenario, CountersPass31And32Bits) {
  const Daemon daemon;
  for (const std::uint64_t edge : {std::uint64_t{1} << 31, std::uint64_t{1} << 32}) {
    std::array<Event, 2> events;
    const shm::Arena arena = fetch_arena(daemon, events[0].ipc_handle());
    for (const Event& event : events) {
      shm::Ring& ring = *ring_of(arena, event.ipc_handle());
      const std::uint64_t position = shm::base_of(ring) + edge - 1000;
      ring.write = ring.read = position;
      for (shm::Word64& signal : ring.signals) {
        signal = position;
      }
    }
    pass_rounds(events[0], events[1], edge - 999, edge + 1000);
    events[0].abort("done");
    EXPECT_TRUE(events[0].fence(edge + 1000).query());
    EXPECT_EQ(verdict_of(events[0].fence(edge + 1001)), aborted(getpid()));
  }
}

ISOLATED_TEST(Scenario, ADroppedEventsHandleTellsTheTruthAfterAMillionMore) {
  const Daemon daemon;
  Promise pending = Event().begin();
  const Handle of_pending = pending.fence().ipc_handle();
  const Handle of_completed = Event().record(kHost).ipc_handle();
  const Handle of_failed = Event().begin().fence().ipc_handle();
  in_child([&] {
    EXPECT_FALSE(Fence::from_ipc_handle(of_pending).query());
    EXPECT_TRUE(Fence::from_ipc_handle(of_completed).query());
    EXPECT_EQ(verdict_of(Fence::from_ipc_handle(of_failed)), aborted(getppid()));
  });

  const auto churn = [](int events) {
    for (int i = 0; i < events; ++i) {
      Event().record(kHost);
    }
  };
  const shm::Arena arena = fetch_arena(daemon, of_pending);
  churn(1000);
  const std::int64_t warm = allocated_bytes(arena);
  churn(kLongRun);
  EXPECT_EQ(allocated_bytes(arena), warm);
  in_child([&] {
    EXPECT_FALSE(Fence::from_ipc_handle(of_pending).query());
    EXPECT_TRUE(Fence::from_ipc_handle(of_completed).query());
    EXPECT_THROW(Fence::from_ipc_handle(of_failed), Expired);
  });
  pending.complete();
  in_child([&] { EXPECT_TRUE(Fence::from_ipc_handle(of_pending).query()); });
}

std::chrono::duration<double> cpu_time_of(pid_t pid) {
  clockid_t clock{};
  timespec used{};
  EXPECT_EQ(clock_getcpuclockid(pid, &clock), 0);
  checked(clock_gettime(clock, &used), "clock_gettime");
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

ISOLATED_TEST(Scenario, IdleWaitersAndTheDaemonEachUseUnderOnePercentOfACore) {
  constexpr auto kIdleTime = 2s;
  Daemon daemon;
  Event event;
  Promise promise = event.begin();
  std::list<Peer> waiters;
  std::map<pid_t, std::chrono::duration<double>> used_before = {{daemon.pid(), {}}};
  while (waiters.size() < 8) {
    waiters.emplace_back([&](Channel& parent) {
      Sleeper sleeper(event.fence());
      parent.notify();
      EXPECT_EQ(sleeper.verdict(), kCompleted);
    });
    used_before[waiters.back().pid()] = {};
  }
  settle(daemon);
  for (auto& [pid, used] : used_before) {
    used = cpu_time_of(pid);
  }
  std::this_thread::sleep_for(kIdleTime);
  for (const auto& [pid, used] : used_before) {
    EXPECT_LT((cpu_time_of(pid) - used) / kIdleTime, 0.01)
        << (pid == daemon.pid() ? "the daemon" : "a waiter");
  }
  promise.complete();
  for (Peer& waiter : waiters) {
    waiter.join();
  }
}

ISOLATED_TEST(Scenario, AThousandCrashesLeakNothingWithDevShmFullAndThenWiped) {
  if (!may_unshare(CLONE_NEWNS)) {
    GTEST_SKIP() << "a private /dev/shm needs CAP_SYS_ADMIN";
  }
  checked(unshare(CLONE_NEWNS), "unshare");
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");
  checked(mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64k"), "mount /dev/shm");
  std::ofstream filler("/dev/shm/filler");
  ASSERT_FALSE(filler << std::string(1 << 20, 'x') << std::flush);

  Daemon daemon;
  const Event anchor({.name = "anchor"});
  const shm::Arena arena = fetch_arena(daemon, anchor.ipc_handle());
  const auto crash = [](int times) {
    for (int i = 0; i < times; ++i) {
      Event event({.name = "job"});
      const pid_t culprit = promiser_of(event).pid();
      ASSERT_EQ(verdict_of(event.fence(1)), lost(culprit));
    }
  };
  crash(500);
  const std::int64_t bytes = allocated_bytes(arena);
  const std::ptrdiff_t descriptors = descriptor_count(daemon.pid());
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("/dev/shm"), {}), 1);
  checked(mount("tmpfs", "/dev/shm", "tmpfs", MS_RDONLY, nullptr), "wipe /dev/shm");
  crash(500);

  settle(daemon);
  EXPECT_EQ(census_of(arena), (Census{.clients = 1, .rings = 1}));
  EXPECT_EQ(allocated_bytes(arena), bytes);
  EXPECT_TRUE(eventually([&] { return descriptor_count(daemon.pid()) <= descriptors; }));
  EXPECT_EQ(Event::open("anchor").ipc_handle(), anchor.ipc_handle());
}

}  // namespace
}  // namespace evring::test
