// Bad input to the C ABI's pools, batches, pollers, timing and devices.
#include <evring/evring.h>
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

constexpr evring_stream kOnHost = kHost.native();
constexpr evring_stream kNowhere{};
constexpr evring_fence kNoFence{};

testing::AssertionResult is_invalid(evring_status status) {
  const evring_error& error = *evring_last_error();
  if (status == EVRING_INVALID_ARGUMENT && error.status == status && *error.message != '\0') {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << evring_status_name(status) << ", " << error.message;
}

using BadArguments = WithDaemon;

TEST_F(BadArguments, ToCreateAPool) {
  in_child([] {
    const auto create = [](const auto& spoil) {
      evring_pool_options options = EVRING_POOL_OPTIONS_INIT;
      spoil(options);
      evring_pool* pool = nullptr;
      const evring_status status = evring_pool_create(&options, &pool);
      EXPECT_EQ(pool, nullptr);
      return status;
    };
    EXPECT_TRUE(is_invalid(evring_pool_create(nullptr, nullptr)));
    EXPECT_TRUE(is_invalid(create([](auto& options) { options.size = 4; })));
    EXPECT_TRUE(is_invalid(create([](auto& options) { std::memset(&options.wait_policy, 9, 1); })));
    EXPECT_EQ(create([](auto& options) { options.flags = EVRING_EVENT_EXTERNAL; }),
              EVRING_UNSUPPORTED);
  });
}

TEST_F(BadArguments, ToAPoolTakeNoEventAndNoNumber) {
  in_child([] {
    evring_pool* pool = evring_pool_instance();
    evring_pooled* pooled = nullptr;
    std::size_t count = 7;
    for (const auto take : {evring_pool_acquire, evring_pool_record}) {
      EXPECT_TRUE(is_invalid(take(nullptr, kOnHost, &pooled)));
      EXPECT_TRUE(is_invalid(take(pool, kNowhere, &pooled)));
      EXPECT_TRUE(is_invalid(take(pool, kOnHost, nullptr)));
    }
    EXPECT_TRUE(is_invalid(evring_pooled_record(nullptr, kOnHost)));
    EXPECT_TRUE(is_invalid(evring_pool_count_free(nullptr, {}, &count)));
    EXPECT_TRUE(is_invalid(evring_pool_count_free(pool, {}, nullptr)));
    EXPECT_EQ(pooled, nullptr);
    EXPECT_EQ(count, 7U);
    EXPECT_EQ(evring_pooled_fence(nullptr).event, nullptr);
    EXPECT_EQ(evring_pooled_order(nullptr), 0U);
    evring_pooled_release(nullptr);
    evring_pool_destroy(nullptr);

    ASSERT_EQ(evring_pool_acquire(pool, kOnHost, &pooled), EVRING_OK);
    EXPECT_TRUE(is_invalid(evring_pooled_record(pooled, kNowhere)));
    EXPECT_EQ(evring_pooled_record(pooled, kOnHost), EVRING_OK);
    EXPECT_EQ(evring_pooled_order(pooled), 1U);
    evring_pooled_release(pooled);
  });
}

TEST_F(BadArguments, ToABatchRecordAndAwaitNothing) {
  in_child([] {
    const Event event;
    const std::array events{event.native(), kNoFence.event};
    const std::array fences{evring_fence{event.native(), 0}, kNoFence};
    const std::array absurd{fences[0], evring_fence{event.native(), UINT64_MAX}};
    for (const auto wait : {evring_wait_all, evring_wait_any}) {
      EXPECT_TRUE(is_invalid(wait(nullptr, 1, 0, nullptr)));
      EXPECT_TRUE(is_invalid(wait(fences.data(), 2, 0, nullptr)));
      EXPECT_TRUE(is_invalid(wait(fences.data(), 1, -1, nullptr)));
      EXPECT_TRUE(is_invalid(wait(absurd.data(), 2, 0, nullptr)));
    }
    std::array<std::uint64_t, 2> sequences{7, 7};
    EXPECT_TRUE(is_invalid(evring_stream_record_all(nullptr, 1, kOnHost, nullptr)));
    EXPECT_TRUE(is_invalid(evring_stream_record_all(events.data(), 1, kNowhere, nullptr)));
    EXPECT_TRUE(is_invalid(evring_stream_record_all(events.data(), 2, kOnHost, sequences.data())));
    EXPECT_EQ(sequences, (std::array<std::uint64_t, 2>{}));
    EXPECT_FALSE(event.is_recorded());

    evring_wait_options options = EVRING_WAIT_OPTIONS_INIT;
    options.break_after_ns = -1;
    EXPECT_TRUE(is_invalid(evring_stream_wait_all(nullptr, 1, kOnHost, nullptr)));
    EXPECT_TRUE(is_invalid(evring_stream_wait_all(fences.data(), 2, kOnHost, nullptr)));
    EXPECT_TRUE(is_invalid(evring_stream_wait_all(fences.data(), 1, kNowhere, nullptr)));
    EXPECT_TRUE(is_invalid(evring_stream_wait_all(fences.data(), 1, kOnHost, &options)));
  });
}

TEST_F(BadArguments, ToAPollerOrCallbackYieldNothing) {
  in_child([] {
    const Event event;
    const evring_fence completed{event.native(), 0};
    const evring_fence absurd{event.native(), UINT64_MAX};
    const evring_callback never = [](evring_status, void*) { ADD_FAILURE() << "called back"; };
    EXPECT_TRUE(is_invalid(evring_fence_on_done(completed, nullptr, nullptr)));
    EXPECT_TRUE(is_invalid(evring_fence_on_done(kNoFence, never, nullptr)));
    EXPECT_TRUE(is_invalid(evring_fence_on_done(absurd, never, nullptr)));

    evring_poller* poller = nullptr;
    evring_completion completion{};
    std::size_t count = 7;
    EXPECT_TRUE(is_invalid(evring_poller_create(nullptr)));
    ASSERT_EQ(evring_poller_create(&poller), EVRING_OK);
    EXPECT_EQ(evring_poller_fd(nullptr), -1);
    EXPECT_TRUE(is_invalid(evring_poller_add(nullptr, completed, 1)));
    EXPECT_TRUE(is_invalid(evring_poller_add(poller, kNoFence, 1)));
    EXPECT_TRUE(is_invalid(evring_poller_add(poller, absurd, 1)));
    EXPECT_TRUE(is_invalid(evring_poller_remove(nullptr, 1)));
    EXPECT_TRUE(is_invalid(evring_poller_take(nullptr, &completion, 1, &count)));
    EXPECT_TRUE(is_invalid(evring_poller_take(poller, nullptr, 1, &count)));
    EXPECT_TRUE(is_invalid(evring_poller_take(poller, &completion, 1, nullptr)));
    EXPECT_EQ(evring_poller_take(poller, &completion, 1, &count), EVRING_OK);
    EXPECT_EQ(count, 0U);
    evring_poller_destroy(poller);
    evring_poller_destroy(nullptr);
  });
}

TEST_F(BadArguments, ToTimingDevicesAndImports) {
  in_child([] {
    Event event({.timed = true});
    const Fence fence = event.record(kHost);
    evring_elapsed elapsed{7, 7};
    EXPECT_TRUE(is_invalid(evring_fence_elapsed(kNoFence, fence.native(), &elapsed)));
    EXPECT_TRUE(is_invalid(evring_fence_elapsed(fence.native(), kNoFence, &elapsed)));
    EXPECT_TRUE(is_invalid(evring_fence_elapsed(fence.native(), fence.native(), nullptr)));
    EXPECT_EQ(elapsed.ns, 7);

    EXPECT_TRUE(is_invalid(evring_device_synchronize({})));
    EXPECT_TRUE(is_invalid(evring_device_synchronize(kHostDevice)));
    EXPECT_TRUE(is_invalid(evring_stream_prepare(kNowhere)));

    const Handle handle = event.ipc_handle();
    evring_event_options options = EVRING_EVENT_OPTIONS_INIT;
    options.flags = EVRING_EVENT_EXTERNAL;
    evring_event* imported = nullptr;
    EXPECT_TRUE(is_invalid(evring_event_import(&handle, sizeof handle, &options, &imported)));
  });
}

}  // namespace
}  // namespace evring::test
