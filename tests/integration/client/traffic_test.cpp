// Much use at once: a million events in a row, many threads, and races for a name.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <deque>
#include <evring/evring.hpp>
#include <thread>

#include "tests/support/child.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/raw_client.hpp"
#include "tests/support/rpc.hpp"

namespace evring::test {
namespace {

constexpr int kWarmUpCycles = 10'000;

constexpr int kThreads = 8;

class Traffic : public testing::Test {
 protected:
  // `driver` runs as many cycles as it is sent, and answers. `others` take part.
  void expect_steady_state(const Child& driver, std::vector<pid_t> others = {}) {
    others.push_back(driver.pid());
    const auto resident_kib = [&] {
      std::int64_t sum = 0;
      for (const pid_t pid : others) {
        sum += memory_kib(pid, "RssAnon") + memory_kib(pid, "RssShmem");
      }
      return sum;
    };
    const shm::Arena arena = fetch_arena(daemon_.socket());
    const auto arena_blocks = [&] {
      struct stat file{};
      base::checked(fstat(arena.fd(), &file), "fstat");
      return file.st_blocks;
    };
    driver.send(kWarmUpCycles);
    driver.await();
    const std::uint64_t calls = domain_status(daemon_).library_calls();
    const auto blocks = arena_blocks();
    const std::int64_t kib = resident_kib();

    daemon_.suspend();
    driver.send(kLongRun);
    driver.await();
    daemon_.resume();

    EXPECT_EQ(domain_status(daemon_).library_calls(), calls);
    EXPECT_EQ(domain_status(daemon_).events(), 0);
    EXPECT_EQ(arena_blocks(), blocks);
    if (kMemoryIsMeasurable) {
      EXPECT_LT(resident_kib() - kib, 512);  // Half a byte for each cycle.
    }
  }

  Daemon daemon_;
};

void expect_one_record(const Handle& handle) {
  const Event opened = Event::from_ipc_handle(handle);
  ASSERT_EQ(opened.fence().sequence(), 1);
  ASSERT_TRUE(opened.query());
}

void on_threads(const std::function<void(int thread)>& work) {
  std::vector<std::jthread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads[i] = std::jthread(work, i);
  }
}

TEST_F(Traffic, AMillionEventsNeedNoDaemonAndNoMoreMemory) {
  const Child process([](Channel& parent) {
    for (;; parent.notify()) {
      for (int left = parent.receive<int>(); left > 0; --left) {
        Event event;
        event.record(kHost);
        ASSERT_NO_FATAL_FAILURE(expect_one_record(event.ipc_handle()));
      }
    }
  });
  expect_steady_state(process);
}

TEST_F(Traffic, NorDoAMillionThatAnotherProcessOpens) {
  constexpr int kBatch = 500;
  using Handles = std::array<Handle, kBatch>;
  const Child opener([](Channel& sender) {
    for (;; sender.notify()) {
      for (const Handle& handle : sender.receive<Handles>()) {
        ASSERT_NO_FATAL_FAILURE(expect_one_record(handle));
      }
    }
  });
  const Child sender([&](Channel& parent) {
    for (;; parent.notify()) {
      for (int left = parent.receive<int>(); left > 0; left -= kBatch) {
        std::array<Event, kBatch> events;
        Handles handles;
        for (int i = 0; i < kBatch; ++i) {
          events[i].record(kHost);
          handles[i] = events[i].ipc_handle();
        }
        opener.send(handles);
        opener.await();
      }
    }
  });
  expect_steady_state(sender, {opener.pid()});
}

TEST_F(Traffic, ThreadsAttachOnceAndNeverGetEachOthersEvents) {
  in_child([this] {
    std::barrier start(kThreads);
    on_threads([&](int thread) {
      const std::string label = std::to_string(thread);
      std::deque<Event> held;
      start.arrive_and_wait();
      for (int round = 0; round < 5000; ++round) {
        held.emplace_back(EventOptions{.label = label}).record(kHost, 1);
        if (held.size() > 100) {
          Event oldest = Event::from_ipc_handle(held.front().ipc_handle());
          held.pop_front();
          ASSERT_EQ(oldest.info().label, label);
          ASSERT_EQ(oldest.record(kHost).sequence(), 2);
        }
      }
    });
    const v1::DomainStatus status = domain_status(daemon_);
    EXPECT_EQ(status.clients(), 1);
    EXPECT_EQ(status.events(), 0);
  });
}

TEST_F(Traffic, ThreadsThatShareAnEventGetEachSequenceOnce) {
  in_child([] {
    constexpr int kRecords = 5000;
    Event shared;
    std::vector<std::atomic<int>> times_given(kThreads * kRecords + 1);
    on_threads([&](int thread) {
      Event own = Event::from_ipc_handle(shared.ipc_handle());
      Event& event = thread % 2 == 0 ? shared : own;
      for (int made = 0; made < kRecords;) {
        try {
          ++times_given.at(event.record(kHost).sequence());
          ++made;
        } catch (const RingFull&) {  // Another thread is off the processor in mid-record.
          std::this_thread::yield();
        }
        event.synchronize();
      }
    });
    EXPECT_EQ(std::count(times_given.begin(), times_given.end(), 1), kThreads * kRecords);
  });
}

TEST_F(Traffic, OneOfManyRacersGetsANameAndItIsFreeOnceAllHaveClosed) {
  in_child([] {
    constexpr int kRounds = 20;
    std::barrier step(kThreads);
    std::array<std::atomic<int>, kRounds> winners{};
    on_threads([&](int) {
      for (std::atomic<int>& winner_count : winners) {
        std::optional<Event> event;
        try {
          event.emplace(EventOptions{.name = "prize"});
          ++winner_count;
        } catch (const AlreadyExists&) {
          event = Event::open("prize");
        }
        event->record(kHost);
        step.arrive_and_wait();
        EXPECT_EQ(event->fence().sequence(), kThreads);
        event.reset();
        step.arrive_and_wait();
      }
    });
    EXPECT_EQ(std::count(winners.begin(), winners.end(), 1), kRounds);
  });
}

TEST_F(Traffic, OpenWaitsForANameThroughManyCallsAndADeathFreesIt) {
  Child opener([](Channel& parent) {
    test::apply({{"EVRING_DAEMON_TIMEOUT", "2"}});
    const Event event = Event::open("late", kForever);
    parent.send(event.ipc_handle());
    sleep_until_killed();
  });
  // Five calls have lasted longer than the daemon timeout.
  ASSERT_TRUE(eventually([&] { return domain_status(daemon_).library_calls() > 5; }));
  in_child([&] {
    const Event event({.name = "late"});
    EXPECT_EQ(opener.receive<Handle>(), event.ipc_handle());
  });
  in_child([] { EXPECT_REFUSED(Event({.name = "late"}), EVRING_ALREADY_EXISTS, "\"late\""); });
  opener.kill();
  in_child([] { EXPECT_STREQ(Event({.name = "late"}).info().name, "late"); });
}

}  // namespace
}  // namespace evring::test
