// What an event says of itself, local events, and synchronising a device.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <future>
#include <tuple>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

using Flags = WithDaemon;

TEST_F(Flags, TheCreatorsTravelWithTheHandleAndTheNameButProducerDoesNot) {
  in_child([] {
    constexpr std::uint32_t kCreators = EVRING_EVENT_TIMED | EVRING_EVENT_EXTERNAL;
    EXPECT_EQ(Event().info().flags, 0U);
    EXPECT_EQ(Event({.local = true}).info().flags, EVRING_EVENT_LOCAL);
    const Event event({.name = "flagged", .producer = true, .timed = true, .external = true});
    EXPECT_EQ(event.info().flags, kCreators | EVRING_EVENT_PRODUCER);
    in_child([&] {
      EXPECT_EQ(event.info().flags, kCreators);
      EXPECT_EQ(Event::open("flagged").info().flags, kCreators);
      EXPECT_EQ(Event::from_ipc_handle(event.ipc_handle(), {.producer = true}).info().flags,
                kCreators | EVRING_EVENT_PRODUCER);
    });
  });
}

using Properties = Conformance;

TEST_P(Properties, TheFirstRecordIsReportedToEveryHolderWithItsDevice) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    const Event other = Event::from_ipc_handle(event.ipc_handle());
    stream.wait(event);
    EXPECT_FALSE(other.is_recorded());
    EXPECT_EQ(other.info().device.kind, EVRING_BACKEND_NONE);

    const Fence pending = record_behind_gate(stream, event, *board_);
    EXPECT_TRUE(event.is_recorded());
    EXPECT_TRUE(other.is_recorded());
    const EventInfo seen = other.info();
    if (GetParam() == Backend::kHost) {
      EXPECT_EQ(seen.device.kind, EVRING_BACKEND_NONE);
    } else {
      const Event bound_at_creation({.device = device_of(stream)});
      const EventInfo expected = bound_at_creation.info();
      EXPECT_FALSE(bound_at_creation.is_recorded());
      EXPECT_TRUE(std::ranges::any_of(expected.device_uuid, [](auto byte) { return byte != 0; }));
      EXPECT_TRUE(std::ranges::equal(seen.device_uuid, expected.device_uuid));
      EXPECT_EQ(seen.device.kind, device_of(stream).kind);
      EXPECT_EQ(seen.device.ordinal, 0);
    }
    board_->gate.open();
    EXPECT_EQ(outcome(pending), "completed");
  });
}

TEST_P(Properties, ALocalEventOrdersStreamsButHasNoHandleOrName) {
  in_child([&] {
    Event event({.local = true});
    TestStream& from = new_stream();
    expect_hand_over(from, new_stream(), event, *board_);
    EXPECT_EQ(error_of([&] { std::ignore = event.ipc_handle(); }), "InvalidArgument");
    EXPECT_EQ(error_of([&] { std::ignore = event.fence().ipc_handle(); }), "InvalidArgument");
    EXPECT_EQ(error_of([] { const Event named({.name = "mine", .local = true}); }),
              "InvalidArgument");
    EXPECT_EQ(error_of([] { Event::open("mine"); }), "NotFound");
  });
}

EVRING_ON_EVERY_BACKEND(Properties);

using WholeDevice = Conformance;

TEST_P(WholeDevice, SynchronizingWaitsForEveryStreamEvenIfTheLibraryHasSeenNone) {
  in_child([&] {
    TestStream& first = new_stream();
    TestStream& second = new_stream();
    first.hold(board_->gate);
    second.hold(board_->second_gate);
    second.fill(1);
    auto done = std::async(std::launch::async, [&] { synchronize(device_of(first)); });
    board_->gate.open();
    EXPECT_TRUE(done.wait_for(kMoment) == std::future_status::timeout);
    board_->second_gate.open();
    done.get();
    EXPECT_TRUE(board_->payload.holds(1));
    EXPECT_EQ(error_of([&] { synchronize({device_of(first).kind, gpu_count()}); }),
              "InvalidArgument");
  });
}

EVRING_ON_GPU_BACKENDS(WholeDevice);

}  // namespace
}  // namespace evring::test
