// Callbacks, and pollers in a real event loop.
#include <gtest/gtest.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

using namespace std::chrono_literals;
using Statuses = std::map<std::uint64_t, evring_status>;

// Rethrows the callback's error. A second call would find the promise kept, and end the process.
std::future<std::thread::id> called_back(const Fence& fence) {
  std::promise<std::thread::id> call;
  std::future<std::thread::id> future = call.get_future();
  fence.on_done([call = std::move(call)](const std::exception_ptr& error) mutable {
    error ? call.set_exception(error) : call.set_value(std::this_thread::get_id());
  });
  return future;
}

bool arrives(const auto& future, std::chrono::nanoseconds timeout = kPatience) {
  return future.wait_for(timeout) == std::future_status::ready;
}

class Loop {
 public:
  explicit Loop(std::uint32_t trigger = 0) : epoll_(checked(epoll_create1(0), "epoll_create1")) {
    epoll_event interest{EPOLLIN | trigger, {}};
    checked(epoll_ctl(epoll_, EPOLL_CTL_ADD, poller.fd(), &interest), "epoll_ctl");
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() { close(epoll_); }

  [[nodiscard]] bool wakes(std::chrono::milliseconds timeout = kPatience) const {
    epoll_event ready{};
    return TEMP_FAILURE_RETRY(epoll_wait(epoll_, &ready, 1, static_cast<int>(timeout.count()))) ==
           1;
  }

  Statuses collect(std::size_t count) {
    Statuses statuses;
    while (statuses.size() < count && wakes()) {
      for (auto some = poller.take(); !some.empty(); some = poller.take()) {
        for (const Completion& each : some) {
          EXPECT_TRUE(statuses.emplace(each.tag, each.status).second) << "twice: " << each.tag;
        }
      }
    }
    return statuses;
  }

  Poller poller;

 private:
  int epoll_;
};

using Notification = Conformance;

TEST_P(Notification, CallbacksAndPollersHearOfARecordOnlyOnceItHasCompleted) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    Loop loop;
    const auto before_it_is_made = called_back(event.fence(1));
    const auto while_it_is_pending = called_back(record_behind_gate(stream, event, *board_));
    loop.poller.add(event.fence(), 7);
    event.close();
    EXPECT_FALSE(loop.wakes(kMoment));
    EXPECT_FALSE(arrives(before_it_is_made, 0s));
    EXPECT_FALSE(arrives(while_it_is_pending, 0s));

    board_->gate.open();
    EXPECT_EQ(loop.collect(1), (Statuses{{7, EVRING_OK}}));
    EXPECT_TRUE(board_->payload.holds(1));
    EXPECT_TRUE(arrives(before_it_is_made));
    EXPECT_TRUE(arrives(while_it_is_pending));
  });
}

TEST_P(Notification, ABlockingPollerWaitsUntilARecordIsOverOrItIsWoken) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    evring_poller* poller = nullptr;
    detail::check(evring_poller_create_blocking(&poller));
    const auto next_tag = [poller] {
      evring_completion completion{};
      std::size_t count = 0;
      detail::check(evring_poller_wait(poller));
      detail::check(evring_poller_take(poller, &completion, 1, &count));
      return count != 0 ? completion.tag : 0;
    };
    detail::check(evring_poller_add(poller, event.fence().native(), 1));
    EXPECT_EQ(next_tag(), 1U);
    detail::check(evring_poller_wake(poller));
    EXPECT_EQ(next_tag(), 0U);

    auto tag = std::async(std::launch::async, next_tag);
    detail::check(
        evring_poller_add(poller, record_behind_gate(stream, event, *board_).native(), 2));
    EXPECT_EQ(tag.wait_for(kMoment), std::future_status::timeout);
    board_->gate.open();
    EXPECT_EQ(tag.get(), 2U);
    evring_poller_destroy(poller);

    detail::check(evring_poller_create(&poller));
    EXPECT_EQ(evring_poller_wait(poller), EVRING_INVALID_ARGUMENT);
    evring_poller_destroy(poller);
  });
}

TEST_P(Notification, CallbacksAndPollersHearOfAKilledRecorder) {
  Child recorder([&](Channel& parent) {
    Event event;
    record_behind_gate(new_stream(), event, *board_);
    parent.send(event.ipc_handle());
    sleep_until_killed();
  });
  const auto handle = recorder.receive<Handle>();
  Child listener([&](Channel& parent) {
    const Fence fence = Event::from_ipc_handle(handle).fence();
    Loop loop;
    loop.poller.add(fence, 1);
    auto call = called_back(fence);
    parent.notify();
    EXPECT_EQ(loop.collect(1), (Statuses{{1, EVRING_PRODUCER_LOST}}));
    ASSERT_TRUE(arrives(call));
    try {
      call.get();
      ADD_FAILURE() << "the callback was told of success";
    } catch (const ProducerLost& error) {
      EXPECT_EQ(error.culprit().pid, recorder.pid());
      EXPECT_EQ(error.sequence(), 1U);
    }
  });
  listener.await();
  recorder.kill();
  listener.join();
}

EVRING_ON_EVERY_BACKEND(Notification);

using Callbacks = WithDaemon;

TEST_F(Callbacks, OneForAFinishedRecordStillRunsOnTheLibrarysThread) {
  in_child([] {
    Event event;
    event.record(kHost);
    event.abort("after one record");
    for (const std::uint64_t sequence : {0, 1}) {
      auto call = called_back(event.fence(sequence));
      ASSERT_TRUE(arrives(call));
      EXPECT_NE(call.get(), std::this_thread::get_id());
    }
    auto call = called_back(event.fence(2));
    ASSERT_TRUE(arrives(call));
    EXPECT_EQ(error_of([&] { call.get(); }), "Aborted");
  });
}

void record_each_from_the_last(Event& event, std::uint64_t last, std::uint64_t until) {
  event.fence(last).on_done([&event, last, until](const std::exception_ptr&) {
    if (last + 1 < until) {
      record_each_from_the_last(event, last + 1, until);
    }
    event.record(kHost, last + 1);
  });
}

TEST_F(Callbacks, OneMayUseTheLibraryAndAskForTheNext) {
  in_child([] {
    Event event;
    record_each_from_the_last(event, 0, 200);
    EXPECT_TRUE(arrives(called_back(event.fence(200))));
  });
}

TEST_F(Callbacks, ASlowOneDoesNotHoldUpAPoller) {
  in_child([] {
    Event event;
    std::promise<void> release;
    event.fence(1).on_done([released = release.get_future()](const auto&) { released.wait(); });
    Loop loop;
    for (const std::uint64_t sequence : {1, 2}) {
      loop.poller.add(event.fence(sequence), sequence);
      event.record(kHost);
      EXPECT_EQ(loop.collect(1), (Statuses{{sequence, EVRING_OK}}));
    }
    release.set_value();
  });
}

using Pollers = WithDaemon;

TEST_F(Pollers, AnEdgeTriggeredLoopGetsThousandsOfOutcomesOnceEach) {
  in_child([] {
    std::vector<Event> events(3000);
    Child recorder([&](Channel& parent) {
      parent.await();
      for (std::size_t i = 0; i < events.size(); ++i) {
        i % 500 == 0 ? events[i].abort("one of many") : void(events[i].record(kHost));
      }
    });
    Loop loop(EPOLLET);
    Statuses expected;
    recorder.notify();
    for (std::size_t i = events.size(); i-- > 0;) {
      loop.poller.add(events[i].fence(1), i);
      expected[i] = i % 500 == 0 ? EVRING_ABORTED : EVRING_OK;
    }
    EXPECT_TRUE(loop.collect(events.size()) == expected);
    EXPECT_FALSE(loop.wakes(kMoment));
    recorder.join();
  });
}

TEST_F(Pollers, TheDescriptorIsReadableExactlyWhileThereIsSomethingToTake) {
  in_child([] {
    const Fence completed = Event().record(kHost);
    Loop loop;
    EXPECT_TRUE(loop.poller.take().empty());
    loop.poller.add(completed, 1);
    loop.poller.add(completed, 2);
    for (const std::uint64_t tag : {1, 2}) {
      EXPECT_TRUE(loop.wakes(0s));
      EXPECT_EQ(loop.poller.take(1).at(0).tag, tag);
    }
    EXPECT_FALSE(loop.wakes(0s));
  });
}

TEST_F(Pollers, ARemovedTagYieldsNothingAndCanBeUsedAgain) {
  in_child([] {
    Event event;
    Loop loop;
    loop.poller.add(event.fence(0), 1);
    loop.poller.add(event.fence(1), 1);
    loop.poller.add(event.fence(2), 2);
    loop.poller.remove(1);
    loop.poller.add(event.fence(3), 1);
    event.record(kHost);
    EXPECT_FALSE(loop.wakes(kMoment));
    for (const std::uint64_t tag : {2, 1}) {
      event.record(kHost);
      EXPECT_EQ(loop.collect(1), (Statuses{{tag, EVRING_OK}}));
    }
  });
}

TEST_F(Pollers, OneHoldsItsEventsUntilItIsDestroyed) {
  in_child([] {
    std::optional<Poller> poller(std::in_place);
    poller->add(Event({.name = "polled"}).fence(1), 1);
    EXPECT_EQ(error_of([] { Event::open("polled"); }), "none");
    poller.reset();
    EXPECT_EQ(error_of([] { Event::open("polled"); }), "NotFound");
  });
}

TEST_F(Pollers, AForkedChildCannotUseOrDrainItsParents) {
  in_child([] {
    Event event;
    Loop loop;
    loop.poller.add(event.fence(0), 0);
    loop.poller.add(event.fence(1), 1);
    in_child([&] {
      EXPECT_EQ(loop.poller.fd(), -1);
      EXPECT_EQ(error_of([&] { std::ignore = loop.poller.take(); }), "InvalidArgument");
      loop.poller = Poller();
      event.record(kHost);
    });
    EXPECT_EQ(loop.collect(2), (Statuses{{0, EVRING_OK}, {1, EVRING_OK}}));
  });
}

}  // namespace
}  // namespace evring::test
