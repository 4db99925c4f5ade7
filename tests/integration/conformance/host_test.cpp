// The parts of the contract that involve no stream: promises, names and finished events.
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <tuple>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

using Promises = WithDaemon;

TEST_F(Promises, CompleteInAnyOrderAndOutliveTheirEvent) {
  in_child([] {
    Event event;
    Promise first = event.begin();
    Promise second = event.begin();
    event.close();
    second.complete();
    EXPECT_EQ(outcome_now(second.fence()), "completed");
    EXPECT_EQ(outcome_now(first.fence()), "pending");
    first.complete();
    EXPECT_EQ(outcome_now(first.fence()), "completed");
  });
}

TEST_F(Promises, FailingOneFailsAllThatArePendingWithItsReason) {
  in_child([] {
    Event event;
    const Fence earlier = event.record(kHost);
    Promise failing = event.begin();
    Promise bystander = event.begin();
    failing.fail("out of input");
    try {
      event.synchronize(kPatience);
      ADD_FAILURE() << "a failure was reported as success";
    } catch (const Aborted& error) {
      EXPECT_EQ(error.reason(), "out of input");
      EXPECT_EQ(error.sequence(), 3U);
    }
    EXPECT_EQ(error_of([&] { bystander.complete(); }), "Aborted");
    EXPECT_EQ(outcome_now(bystander.fence()), "Aborted");
    EXPECT_EQ(outcome_now(earlier), "completed");
  });
}

TEST_F(Promises, DroppingOneBreaksTheEvent) {
  in_child([] {
    Event event;
    const Fence fence = event.begin().fence();
    EXPECT_EQ(outcome(fence), "Aborted");
  });
}

using HostWaits = WithDaemon;

TEST_F(HostWaits, SynchronizeIgnoresLaterRecords) {
  Child recorder([](Channel& parent) {
    Event event;
    Promise first = event.begin();
    parent.send(event.ipc_handle());
    parent.await();
    const Promise never_completed = event.begin();
    first.complete();
    sleep_until_killed();
  });
  Child waiter([](Channel& parent) {
    const Event event = receive_event(parent, {.wait_policy = WaitPolicy::kBlocking});
    parent.notify();
    event.synchronize(kPatience);
    EXPECT_FALSE(event.query());
  });
  relay_handle(recorder, waiter);
  waiter.await();
  ASSERT_TRUE(eventually([&] { return is_asleep(waiter.pid()); }));
  recorder.notify();
  waiter.join();
}

TEST_F(HostWaits, AnImporterInheritsTheCreatorsPolicy) {
  in_child([] {
    const Event event({.wait_policy = WaitPolicy::kSpin});
    EXPECT_EQ(Event::from_ipc_handle(event.ipc_handle()).info().wait_policy, EVRING_WAIT_SPIN);
    EXPECT_EQ(Event().info().wait_policy, EVRING_WAIT_ADAPTIVE);
  });
}

TEST_F(HostWaits, NegativeTimeoutsAndUnknownKindsOfStreamAreRefused) {
  in_child([] {
    Event event;
    const Stream no_kind(evring_stream{EVRING_BACKEND_NONE, nullptr});
    EXPECT_EQ(error_of([&] { event.synchronize(std::chrono::seconds(-1)); }), "InvalidArgument");
    EXPECT_EQ(error_of([&] { event.record(no_kind); }), "InvalidArgument");
    EXPECT_EQ(error_of([&] { event.wait(no_kind); }), "InvalidArgument");
    EXPECT_EQ(event.fence().sequence(), 0U);
  });
}

using Names = WithDaemon;

bool name_is_free(const std::string& name) {
  return error_of([&] { Event::open(name); }) == "NotFound";
}

TEST_F(Names, OpenWaitsForTheNameToAppear) {
  Child opener([](Channel& parent) {
    EXPECT_EQ(error_of([] { Event::open("frames", kMoment); }), "NotFound");
    parent.notify();
    Event event = Event::open("frames", kPatience);
    EXPECT_STREQ(event.info().name, "frames");
    event.record(kHost);
  });
  opener.await();
  in_child([] {
    const Event event({.name = "frames"});
    EXPECT_EQ(outcome(event.fence(1)), "completed");
  });
  opener.join();
}

TEST_F(Names, ANameIsTakenUntilItsLastHolderClosesOrItsEventBreaks) {
  in_child([] {
    const EventOptions options{.name = "frames"};
    Event created(options);
    Event opened = Event::open("frames");
    created.close();
    EXPECT_EQ(error_of([&] { const Event clash(options); }), "AlreadyExists");
    opened.close();
    EXPECT_TRUE(name_is_free("frames"));

    Event broken(options);
    broken.abort("done");
    EXPECT_TRUE(name_is_free("frames"));
    EXPECT_EQ(outcome_now(Event(options).record(kHost)), "completed");
    EXPECT_EQ(error_of([&] { broken.record(kHost); }), "Aborted");
  });
}

TEST_F(Names, OverLongAndEmptyNamesAreRefused) {
  in_child([] {
    const std::string longest(EVRING_NAME_SIZE - 1, 'n');
    EXPECT_EQ(Event({.name = longest}).info().name, longest);
    for (const std::string& name : {longest + 'n', std::string()}) {
      EXPECT_EQ(error_of([&] { const Event event({.name = name}); }), "InvalidArgument");
      EXPECT_EQ(error_of([&] { Event::open(name); }), "InvalidArgument");
    }
  });
}

using OldHandles = WithDaemon;

// Leaves a record pending on every free ring that this process has used before.
std::vector<Promise> occupy_free_rings() {
  std::vector<Promise> promises;
  while (promises.size() < 1000) {
    promises.push_back(Event().begin());
  }
  return promises;
}

TEST_F(OldHandles, GiveAFinishedEventOnceTheRingIsReused) {
  in_child([] {
    Event event;
    const Handle handle = event.ipc_handle();
    const Handle made = event.record(kHost).ipc_handle();
    const Handle never_made = event.fence(2).ipc_handle();
    event.close();
    EXPECT_FALSE(Event::from_ipc_handle(handle).info().finished);

    const std::vector<Promise> successors = occupy_free_rings();
    Event finished = Event::from_ipc_handle(handle);
    EXPECT_TRUE(finished.info().finished);
    EXPECT_TRUE(finished.query());
    EXPECT_EQ(error_of([&] { finished.record(kHost); }), "Expired");
    EXPECT_EQ(outcome_now(Fence::from_ipc_handle(made)), "completed");
    EXPECT_EQ(error_of([&] { std::ignore = Fence::from_ipc_handle(never_made).query(); }),
              "Expired");
  });
}

TEST_F(OldHandles, NeverTurnAFailureIntoSuccess) {
  in_child([] {
    Event event;
    const Handle handle = event.ipc_handle();
    event.begin().fail("planned");
    const auto query = [&] { std::ignore = Event::from_ipc_handle(handle).query(); };
    EXPECT_EQ(error_of(query), "Aborted");
    event.close();

    EXPECT_TRUE(eventually(
        [&] {
          for (int i = 0; i < 1000; ++i) {
            Event().record(kHost);
          }
          return error_of(query) != "Aborted";
        },
        kPatience));
    EXPECT_EQ(error_of(query), "Expired");
  });
}

}  // namespace
}  // namespace evring::test
