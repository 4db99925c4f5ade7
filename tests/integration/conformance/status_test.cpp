// Status words. Outcomes alternate on one word, so that a wait that left it alone would be seen.
#include <gtest/gtest.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

constexpr std::uint32_t kCompleted = 0;
constexpr std::uint32_t kFailed = 1;

void abort_now(Event& event) {
  event.abort("for its status");
  EXPECT_TRUE(eventually([&] { return event.info().broken != EVRING_OK; }, kPatience));
}

class StatusWords : public Conformance {
 protected:
  // Leaves the word at kFailed.
  static void wait_for_failed_record(const TestStream& stream, const StatusWord& status) {
    Event event;
    abort_now(event);
    EXPECT_EQ(error_of([&] { event.fence(1).wait(native(stream), {.status = status.get()}); }),
              "Aborted");
    EXPECT_EQ(status.read(), kFailed);
  }
};

TEST_P(StatusWords, TellOfARecordThatWasOverPendingOrNotMadeAtTheCall) {
  in_child([&] {
    TestStream& recorder = new_stream();
    const TestStream& stream = new_stream();
    const StatusWord status(stream);
    const WaitOptions plain{.status = status.get()};
    const WaitOptions ahead{.ahead = true, .status = status.get()};
    Event event;

    wait_for_failed_record(stream, status);
    event.record(kHost).wait(native(stream), plain);
    EXPECT_EQ(status.read(), kCompleted);

    wait_for_failed_record(stream, status);
    record_behind_gate(recorder, event, *board_).wait(native(stream), plain);
    EXPECT_TRUE(stays_blocked(stream));
    board_->gate.open();
    EXPECT_EQ(status.read(), kCompleted);

    wait_for_failed_record(stream, status);
    event.fence(3).wait(native(stream), ahead);
    EXPECT_TRUE(stays_blocked(stream));
    event.record(kHost);
    EXPECT_EQ(status.read(), kCompleted);

    event.fence(4).wait(native(stream),
                        {.ahead = true, .break_after = kMoment, .status = status.get()});
    EXPECT_EQ(status.read(), kFailed);
    EXPECT_EQ(outcome_now(event.fence(4)), "Aborted");
  });
}

TEST_P(StatusWords, TellWhetherTheRecordOrTheBreakCameFirstHoweverLateTheStream) {
  in_child([&] {
    TestStream& stream = new_stream();
    const StatusWord status(stream);
    const auto status_after = [&](const auto& end) {
      Event event;
      Promise promise = event.begin();
      board_->gate.close();
      stream.hold(board_->gate);
      promise.fence().wait(native(stream), {.status = status.get()});
      end(std::move(event), std::move(promise));
      board_->gate.open();
      return status.read();
    };
    EXPECT_EQ(status_after([](Event event, Promise) { abort_now(event); }), kFailed);
    EXPECT_EQ(status_after([](Event event, Promise promise) {
                promise.complete();
                abort_now(event);
              }),
              kCompleted);
  });
}

// By the time that the stream gets there, the ring has gone on to other events, which have failed.
TEST_P(StatusWords, AreRightThoughTheRingHasBeenReused) {
  in_child([&] {
    TestStream& stream = new_stream();
    const StatusWord status(stream);
    for (const bool fails : {true, false}) {
      board_->gate.close();
      stream.hold(board_->gate);
      const Handle handle = [&] {
        Event event;
        Promise promise = event.begin();
        promise.fence().wait(native(stream), {.status = status.get()});
        fails ? abort_now(event) : promise.complete();
        return event.ipc_handle();
      }();
      const auto is_reused = [&] {
        for (int i = 0; i < 70; ++i) {
          Event().begin().fail("a later event");
        }
        bool is_finished = true;
        error_of([&] { is_finished = Event::from_ipc_handle(handle).info().finished; });
        return is_finished;
      };
      EXPECT_TRUE(eventually(is_reused, kPatience));
      board_->gate.open();
      EXPECT_EQ(status.read(), fails ? kFailed : kCompleted);
    }
  });
}

TEST_P(StatusWords, AreNeverLeftAtZeroByAWaitThatWasNotMade) {
  in_child([&] {
    const TestStream& stream = new_stream();
    const StatusWord status(stream);
    Event event;
    const WaitOptions options{.timeout = kMoment, .status = status.get()};
    event.record(kHost).wait(native(stream), options);
    EXPECT_EQ(status.read(), kCompleted);
    EXPECT_EQ(error_of([&] { event.fence(2).wait(native(stream), options); }), "Timeout");
    EXPECT_EQ(status.read(), kFailed);
  });
}

TEST_P(StatusWords, OneWordTellsWhetherAnyOfABatchFailed) {
  in_child([&] {
    const TestStream& stream = new_stream();
    const StatusWord status(stream);
    std::vector<Event> events(40);
    const auto wait_for_all = [&](std::uint64_t sequence) {
      std::vector<Fence> fences;
      fences.reserve(events.size());
      for (const Event& event : events) {
        fences.push_back(event.fence(sequence));
      }
      wait_all(fences, native(stream), {.ahead = true, .status = status.get()});
    };
    wait_for_failed_record(stream, status);
    wait_for_all(1);
    record_all(events, kHost);
    EXPECT_EQ(status.read(), kCompleted);

    wait_for_all(2);
    abort_now(events[17]);
    EXPECT_TRUE(stays_blocked(stream));
    EXPECT_EQ(error_of([&] { record_all(events, kHost); }), "Aborted");
    EXPECT_EQ(status.read(), kFailed);
  });
}

EVRING_ON_GPU_BACKENDS(StatusWords);

using HostStatusWords = WithDaemon;

TEST_F(HostStatusWords, AreZeroOnlyIfTheRecordCompleted) {
  in_child([] {
    Event event;
    event.record(kHost);
    std::uint32_t status = 7;
    const auto wait_for = [&](std::uint64_t sequence) {
      return error_of(
          [&] { event.fence(sequence).wait(kHost, {.timeout = kMoment, .status = &status}); });
    };
    EXPECT_EQ(wait_for(2), "Timeout");
    EXPECT_EQ(status, kFailed);
    abort_now(event);
    EXPECT_EQ(wait_for(1), "none");
    EXPECT_EQ(status, kCompleted);
    EXPECT_EQ(wait_for(2), "Aborted");
    EXPECT_EQ(status, kFailed);
  });
}

}  // namespace
}  // namespace evring::test
