#include <thread>

#include "client/guard/stream_guard.hpp"
#include "tests/unit/client/fixture.hpp"

namespace evring::client::test {
namespace {

class GuardParts : public Parts {
 protected:
  [[nodiscard]] bool may_pass(StreamGuard::GateWait at_gate) const {
    return session_.slot.shared().gates[at_gate.gate] >= at_gate.number;
  }

  // Until the guard has answered the last break.
  void await_review(StreamGuard::GateWait at_gate) const {
    ASSERT_TRUE(eventually(
        [&] { return session_.slot.shared().gates[at_gate.gate] >= shm::kFirstWaitNumber - 1; }));
  }

  static constexpr Responsibility kChecked{.is_checked = true};

  const StreamKey stream_{&context_, 1};
  const StreamKey other_stream_{&context_, 2};
  StreamGuard& guard_ = make_for_good<StreamGuard>(sessions_, make_for_good<Watcher>());
};

TEST_F(GuardParts, AFailedWaitStandsUntilTheRecordBehindItHasFailedToo) {
  Hold& input = new_event();
  Hold& output = new_event();
  const auto earlier = guard_.log_wait(stream_, make_record(new_event()), kChecked);
  const auto failing = guard_.log_wait(stream_, make_record(input), kChecked);
  const auto bystander = guard_.log_wait(other_stream_, make_record(new_event()), kChecked);
  ASSERT_TRUE(guard_.log_record(stream_, make_record(output, &context_), {}));

  break_event(input, 123);
  await_review(failing);
  await_review(bystander);
  EXPECT_TRUE(may_pass(earlier));
  EXPECT_TRUE(may_pass(bystander));
  EXPECT_FALSE(may_pass(failing));
  ASSERT_TRUE(eventually([&] { return shm::has_report(*output.ring); }));
  EXPECT_EQ(shm::report_of(output.ring).culprit.pid, 123);
  EXPECT_FALSE(may_pass(failing));

  break_event(output);
  EXPECT_TRUE(eventually([&] { return may_pass(failing); }));
}

TEST_F(GuardParts, AWaitThatIsLoggedJustAfterItsBreakIsHeldAllTheSame) {
  Hold& input = new_event();
  const Record awaited = make_record(input);
  break_event(input);
  const auto at_gate = guard_.log_wait(stream_, awaited, {});
  EXPECT_FALSE(may_pass(at_gate));
  guard_.note_told(shm::report_of(input.ring));
  EXPECT_TRUE(may_pass(at_gate));
}

TEST_F(GuardParts, AnUncheckedWaitPassesOnlyOnceItsContextHasBeenFailed) {
  Hold& input = new_event();
  const auto at_gate = guard_.log_wait(stream_, make_record(input), {});
  break_event(input);
  ASSERT_TRUE(eventually([&] { return may_pass(at_gate); }));
  EXPECT_TRUE(context_.has_failed);
}

TEST_F(GuardParts, RecordsAreKeptFromTheStreamUntilTheProgramIsTold) {
  Hold& input = new_event();
  const auto at_gate = guard_.log_wait(stream_, make_record(input), kChecked);
  break_event(input);
  await_review(at_gate);
  EXPECT_FALSE(guard_.log_record(stream_, make_record(new_event(), &context_), {}));
  EXPECT_TRUE(guard_.log_record(other_stream_, make_record(new_event(), &context_), {}));
  guard_.note_told(shm::report_of(input.ring));
  EXPECT_TRUE(guard_.log_record(stream_, make_record(new_event(), &context_), {}));
}

TEST_F(GuardParts, ThreadsLogAndDropFencesWhileEventsBreak) {
  std::mutex daemon;
  std::vector<std::jthread> threads;
  for (std::uint64_t stream = 1; stream <= 3; ++stream) {
    threads.emplace_back([&, stream, &owner = make_for_good<FenceOwner>()] {
      for (int round = 0; round < 100; ++round) {
        Hold& input = new_event();
        const Record awaited = make_record(input);
        const auto at_gate = guard_.log_wait({&context_, stream}, awaited, {&owner});
        guard_.note_enqueued(at_gate);
        if (round % 4 == 0) {
          const std::scoped_lock one_at_a_time(daemon);
          break_event(input);
          guard_.note_told(shm::report_of(input.ring));
        } else {
          complete(awaited);
        }
        guard_.drop_fence(owner, awaited.position);
        session_.holds.release(input);
        EXPECT_TRUE(eventually([&] { return may_pass(at_gate); }));
      }
    });
  }
  threads.clear();
  EXPECT_FALSE(context_.has_failed);
}

}  // namespace
}  // namespace evring::client::test
