// Pools of events for one record each.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

std::vector<PooledEvent> record_many(const EventPool& pool, Stream stream, std::size_t count) {
  std::vector<PooledEvent> events;
  while (events.size() < count) {
    events.push_back(pool.record(stream));
  }
  return events;
}

using HostPools = WithDaemon;

TEST_F(HostPools, ADroppedEventComesBackOnceHoweverItWasMoved) {
  in_child([] {
    const EventPool pool;
    std::optional<PooledEvent> first = pool.acquire(kHost);
    PooledEvent second = std::move(*first);
    first.reset();
    EXPECT_EQ(pool.count_free(), 0U);
    second = pool.acquire(kHost);
    EXPECT_EQ(pool.count_free(), 1U);
  });
}

TEST_F(HostPools, WithReuseOffNothingComesBack) {
  in_child([] {
    const EventPool pool({.reuse = false});
    const Fence kept = pool.record(kHost).fence();
    EXPECT_EQ(record_many(pool, kHost, 3).back().order(), 4U);
    EXPECT_EQ(pool.count_free(), 0U);
    EXPECT_EQ(outcome_now(kept), "completed");
  });
}

TEST_F(HostPools, TheProcessWidePoolIsOneAndIsNeverDestroyed) {
  in_child([] {
    record_many(EventPool::instance(), kHost, 2);
    std::thread([] { EXPECT_EQ(EventPool::instance().record(kHost).order(), 3U); }).join();
    EXPECT_EQ(EventPool::instance().count_free(), 2U);
    EXPECT_EQ(EventPool().count_free(), 0U);
  });
}

TEST_F(HostPools, OrderIsThatOfTheRecordsAndAnEventHasOnlyOne) {
  in_child([] {
    const EventPool pool;
    PooledEvent acquired_first = pool.acquire(kHost);
    EXPECT_EQ(pool.record(kHost).order(), 1U);
    EXPECT_EQ(acquired_first.order(), 0U);
    EXPECT_EQ(outcome_now(acquired_first.fence()), "pending");
    EXPECT_EQ(outcome_now(acquired_first.record(kHost)), "completed");
    EXPECT_EQ(error_of([&] { acquired_first.record(kHost); }), "InvalidArgument");
    EXPECT_EQ(acquired_first.order(), 2U);
    EXPECT_EQ(pool.record(kHost).order(), 3U);
  });
}

TEST_F(HostPools, EventsHaveTheirPoolsOptions) {
  in_child([] {
    const PooledEvent spinning =
        EventPool({.wait_policy = WaitPolicy::kSpin, .timed = true}).acquire(kHost);
    const EventInfo info = Event::from_ipc_handle(spinning.ipc_handle()).info();
    EXPECT_EQ(info.wait_policy, EVRING_WAIT_SPIN);
    EXPECT_EQ(info.flags, EVRING_EVENT_TIMED);

    const PooledEvent local = EventPool({.local = true}).record(kHost);
    EXPECT_EQ(error_of([&] { std::ignore = local.ipc_handle(); }), "InvalidArgument");
  });
}

TEST_F(HostPools, EventsOutliveTheirPool) {
  in_child([] {
    std::optional<EventPool> pool(std::in_place);
    PooledEvent event = pool->acquire(kHost);
    record_many(*pool, kHost, 2);
    pool.reset();
    const Event imported = Event::from_ipc_handle(event.ipc_handle());
    event.record(kHost);
    EXPECT_EQ(event.order(), 3U);
    EXPECT_EQ(outcome_now(imported.fence(1)), "completed");
  });
}

TEST_F(HostPools, AForkedChildStartsWithNoFreeEventsAndTakesNoneOfItsParents) {
  in_child([] {
    const EventPool pool = EventPool::instance();
    std::optional<PooledEvent> inherited = pool.acquire(kHost);
    record_many(pool, kHost, 3);
    Child child([&](Channel& parent) {
      const Fence parents = inherited->fence();
      inherited.reset();
      EXPECT_EQ(pool.count_free(), 0U);
      parent.send(pool.record(kHost).ipc_handle());
      EXPECT_EQ(pool.count_free(), 1U);
      EXPECT_EQ(outcome(parents), "completed");
    });
    EXPECT_EQ(outcome_now(receive_event(child).fence(1)), "completed");
    inherited->record(kHost);
    child.join();
    EXPECT_EQ(pool.count_free(), 3U);
  });
}

using Pools = Conformance;

TEST_P(Pools, ThreadsGetDistinctEventsNumberedInTheOrderOfTheStream) {
  in_child([&] {
    constexpr std::size_t kThreads = 4;
    constexpr std::size_t kRounds = 50;
    const Stream stream = native(new_stream());
    const EventPool pool({.timed = true});
    std::mutex mutex;
    std::vector<PooledEvent> events;
    std::vector<std::jthread> threads;
    while (threads.size() < kThreads) {
      threads.emplace_back([&] {
        for (std::size_t round = 0; round < kRounds; ++round) {
          std::ignore = pool.acquire(stream);
          PooledEvent event = pool.record(stream);
          const std::scoped_lock lock(mutex);
          events.push_back(std::move(event));
        }
      });
    }
    threads.clear();

    std::ranges::sort(events, {}, &PooledEvent::order);
    std::set<std::string> handles;
    for (std::size_t i = 0; i < events.size(); ++i) {
      const Fence fence = events[i].fence();
      ASSERT_EQ(events[i].order(), i + 1);
      ASSERT_EQ(outcome(fence), "completed");
      ASSERT_TRUE(handles.insert(events[i].ipc_handle().text()).second);
      ASSERT_TRUE(i == 0 || events[i - 1].fence().elapsed_time(fence).time.count() >= 0);
    }
  });
}

TEST_P(Pools, TheSecondPhaseAndReuseWorkWithTheQuotaFullAndTheDaemonStopped) {
  constexpr std::size_t kQuota = 192;
  Daemon daemon({.config = "[limits]\nevents_per_domain = " + std::to_string(kQuota)});
  Child child([&](Channel& parent) {
    const Stream stream = native(new_stream());
    const EventPool pool;
    std::vector<PooledEvent> events;
    while (events.size() < kQuota) {
      events.push_back(pool.acquire(stream));
    }
    EXPECT_EQ(error_of([&] { std::ignore = pool.record(stream); }), "QuotaExceeded");
    parent.notify();
    parent.await();
    for (PooledEvent& event : events) {
      ASSERT_EQ(outcome(event.record(stream)), "completed");
    }
    EXPECT_EQ(events.back().order(), kQuota);
    events.pop_back();
    EXPECT_EQ(outcome(pool.record(stream).fence()), "completed");
  });
  child.await();
  daemon.suspend();
  child.notify();
  child.join();
  daemon.resume();
}

EVRING_ON_EVERY_BACKEND(Pools);

using GpuPools = Conformance;

TEST_P(GpuPools, FreeEventsAreCountedForEachDeviceAndInAll) {
  in_child([&] {
    const TestStream& stream = new_stream();
    const EventPool pool;
    record_many(pool, native(stream), 3);
    record_many(pool, kHost, 2);
    EXPECT_EQ(pool.count_free(device_of(stream)), 3U);
    EXPECT_EQ(pool.count_free(kHostDevice), 2U);
    EXPECT_EQ(pool.count_free(), 5U);
    if (gpu_count() > 1) {
      EXPECT_EQ(pool.count_free({device_of(stream).kind, 1}), 0U);
    }

    const PooledEvent taken = pool.acquire(native(stream));
    EXPECT_EQ(pool.count_free(device_of(stream)), 2U);
    EXPECT_EQ(pool.count_free(kHostDevice), 2U);
  });
}

TEST_P(GpuPools, AReusedEventHasANewHandleAndEarlierWaitsAreUnaffected) {
  in_child([&] {
    TestStream& from = new_stream();
    TestStream& to = new_stream();
    const Stream other = native(new_stream());
    const EventPool pool;
    from.hold(board_->gate);
    from.fill(1);
    std::optional<PooledEvent> first = pool.record(native(from));
    const Handle handle = first->ipc_handle();
    to.wait(first->fence());
    to.check(1);
    first.reset();

    // Enough to go round all the rings that the process has.
    std::set<std::string> handles{handle.text()};
    for (int i = 0; i < 200; ++i) {
      const PooledEvent reused = pool.record(other);
      ASSERT_EQ(pool.count_free(), 0U);
      ASSERT_TRUE(handles.insert(reused.ipc_handle().text()).second);
      ASSERT_EQ(outcome(reused.fence()), "completed");
    }
    const Event imported = Event::from_ipc_handle(handle);
    EXPECT_FALSE(imported.query());
    EXPECT_TRUE(stays_blocked(to));

    board_->gate.open();
    to.synchronize();
    EXPECT_EQ(board_->payload.matches, 1U);
    EXPECT_TRUE(imported.query());
  });
}

EVRING_ON_GPU_BACKENDS(GpuPools);

}  // namespace
}  // namespace evring::test
