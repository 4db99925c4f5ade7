// The library as a guest in a process that forks, or that lives in a container.
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <thread>
#include <vector>

#include "tests/integration/failure/fixture.hpp"
#include "tests/support/container.hpp"
#include "tests/support/posix.hpp"

namespace evring::test {
namespace {

ISOLATED_TEST(Fork, AChildReopensEventsButInheritsNoPromiseAndNoRole) {
  const Daemon daemon;
  Event event({.producer = true});
  Promise promise = event.begin();
  in_child([&] {
    EXPECT_EQ(event.info().flags & EVRING_EVENT_PRODUCER, 0);
    EXPECT_FALSE(promise.fence().query());
    EXPECT_THROW(promise.complete(), InvalidArgument);
    EXPECT_EQ(event.record(kHost).sequence(), 2);
    event.close();
  });
  in_child([&] { const Promise dropped = std::move(promise); });
  EXPECT_EQ(Child([] { exit_normally(1); }).wait(), 1);

  EXPECT_TRUE(is_intact(daemon, event));
  EXPECT_FALSE(event.fence(1).query());
  EXPECT_TRUE(event.fence(2).query());
  promise.complete();
}

ISOLATED_TEST(Fork, AChildNeverTouchesItsParentsHolds) {
  const Daemon daemon;
  Event used({.name = "used"});
  Event unused({.name = "unused"});
  in_child([&] {
    used.record(kHost);
    used.close();
    unused.close();
    exit_normally();
  });
  settle(daemon);
  EXPECT_EQ(census_of(fetch_arena(daemon, used.ipc_handle())), (Census{.clients = 1, .rings = 2}));
  EXPECT_THROW(Event({.name = "used"}), AlreadyExists);
  EXPECT_THROW(Event({.name = "unused"}), AlreadyExists);
}

ISOLATED_TEST(Fork, AChildThatComesLateFindsAFinishedEventAndNeverAnother) {
  const Daemon daemon({.config = "[limits]\nevents_per_domain = 64"});
  Event event;
  event.record(kHost);
  Child child([&](Channel& parent) {
    parent.await();
    EXPECT_TRUE(event.fence(1).query());
    EXPECT_THROW(static_cast<void>(event.fence(2).query()), Expired);
    EXPECT_THROW(event.record(kHost), Expired);
  });
  event.close();
  const std::vector<Event> on_every_ring(64);
  child.notify();
  child.join();
}

ISOLATED_TEST(Fork, LivingChildrenDoNotHideTheirParentsDeath) {
  const Daemon daemon;
  Event event;
  Event reports;
  const auto outlive_parent = [&](Channel& parent, bool attach_first) {
    prctl(PR_SET_PDEATHSIG, 0);
    if (attach_first) {
      EXPECT_FALSE(event.query());
    }
    const pid_t dying = getppid();
    parent.notify();
    if (parent.readable(kHangGuard) && verdict_of(event.fence(1)) == lost(dying)) {
      reports.record(kHost);
    }
  };
  Peer recorder([&](Channel& parent) {
    const Promise promise = event.begin();
    const Peer attached([&](Channel& channel) { outlive_parent(channel, true); });
    const Peer unattached([&](Channel& channel) { outlive_parent(channel, false); });
    stand_by(parent);
  });
  recorder.kill();
  EXPECT_EQ(verdict_of(reports.fence(2)), kCompleted);
}

ISOLATED_TEST(Fork, WorksFromAnyThreadWhileOthersUseTheLibrary) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer's allocator can be left locked in a forked child";
#endif
  const Daemon daemon;
  Event shared;
  Event tally;
  const auto use_library = [&](const std::string& name) {
    Event event({.name = name, .producer = true});
    event.begin().complete();
    EXPECT_TRUE(Event::open(name).query());
    set_label(name);
  };
  const auto repeat = [](auto work) {
    return std::jthread([work](const std::stop_token& stop) {
      for (int i = 0; !stop.stop_requested(); ++i) {
        work(i);
      }
    });
  };
  constexpr int kForks = 50;
  const auto fork_often = [&] {
    for (int i = 0; i < kForks; ++i) {
      // Not a Child, since another thread may hold GoogleTest's locks too.
      Process child([&] {
        const Event created({.name = base::concat("child ", getpid())});
        set_label("child");
        static_cast<void>(shared.query());
        tally.record(kHost);
        return 0;
      });
      EXPECT_EQ(child.wait(), 0);
    }
  };
  {
    const std::jthread caller = repeat([&](int i) { use_library(base::concat("name ", i)); });
    const std::jthread recorder = repeat([&](int) {
      Event::from_ipc_handle(shared.ipc_handle()).record(kHost);
      Event().record(kHost);
    });
    const std::jthread forker(fork_often);
    fork_often();
  }
  EXPECT_EQ(tally.fence().sequence(), 2 * kForks);
  EXPECT_TRUE(is_intact(daemon, shared));
  EXPECT_EQ(census_of(fetch_arena(daemon, tally.ipc_handle())), (Census{.clients = 1, .rings = 2}));
}

// A hexadecimal set of signals in a status file of /proc.
std::uint64_t signals_in(const std::filesystem::path& task, const std::string& field) {
  const std::string status = read_file(task / "status");
  return std::stoull(status.substr(status.find(field) + field.size()), nullptr, 16);
}

ISOLATED_TEST(Threads, AreAtMostTwoAndTakeNoSignals) {
  constexpr std::uint64_t kStandard = (std::uint64_t{1} << 31) - 1;
  constexpr std::uint64_t kBlockable = kStandard & ~(1U << (SIGKILL - 1) | 1U << (SIGSTOP - 1));
  Daemon daemon;
  const std::uint64_t caught = signals_in("/proc/self", "SigCgt:") & kStandard;
  const std::uint64_t blocked = signals_in("/proc/self", "SigBlk:");
  Event({.name = "first"}).record(kHost);
  daemon.restart();
  Event({.name = "second"}).abort("on purpose");

  int threads = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() != std::to_string(getpid())) {
      ++threads;
      EXPECT_EQ(signals_in(task, "SigBlk:") & kStandard, kBlockable);
    }
  }
  EXPECT_TRUE(threads == 1 || threads == 2) << threads;
  EXPECT_EQ(signals_in("/proc/self", "SigCgt:") & kStandard, caught);
  EXPECT_EQ(signals_in("/proc/self", "SigBlk:"), blocked);
}

ISOLATED_TEST(Containers, ShareEventsAndDeathsThroughTheSocketsFolderAlone) {
  if (!may_unshare(kNamespaces)) {
    GTEST_SKIP() << "making namespaces needs CAP_SYS_ADMIN";
  }
  Daemon daemon;
  Container producer(daemon, [](Channel& outside) {
    EXPECT_EQ(getpid(), 1);
    Event event({.name = "frames"});
    event.record(kHost);
    const Promise promise = event.begin();
    outside.send(event.ipc_handle());
    sleep_until_killed();
  });
  const auto handle = producer.receive<Handle>();
  Container consumer(daemon, [&](Channel& outside) {
    const Event event = Event::open("frames");
    EXPECT_EQ(event.ipc_handle(), handle);
    EXPECT_TRUE(event.fence(1).query());
    outside.notify();
    outside.send(verdict_of(event.fence(2)));
  });
  consumer.await();
  kill(producer.init(), SIGKILL);
  EXPECT_EQ(consumer.receive<Verdict>(), lost(producer.init()));
  producer.join();
  consumer.join();
}

ISOLATED_TEST(Containers, AClientThatDiesAtOnceIsBlamedByItsPidOutside) {
  if (!may_unshare(kNamespaces)) {
    GTEST_SKIP() << "making namespaces needs CAP_SYS_ADMIN";
  }
  const Daemon daemon;
  for (int i = 0; i < 20; ++i) {
    Event event;
    Container recorder(daemon, [&](Channel&) {
      const Promise promise = event.begin();
      _exit(1);
    });
    ASSERT_EQ(verdict_of(event.fence(1)), lost(recorder.init()));
  }
}

}  // namespace
}  // namespace evring::test
