// Unchecked work never finishes: what becomes of the work behind a stream wait that fails.
#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"

#ifdef EVRING_HAVE_CUDA
#include "tests/support/cuda_graph.hpp"
#endif

namespace evring::test {
namespace {

// Beyond the time after which the library stops unchecked work.
constexpr std::chrono::milliseconds kPastTheGrace{1400};

class Unchecked : public Conformance {
 protected:
  // Two events whose recorder has a promise open on each.
  struct Inputs {
    Event first;
    Event second;
  };

  // The waiter: enqueues its waits, and then calls `lose`, which returns once the recorder is dead.
  using Body = std::function<void(TestStream&, Inputs&, const std::function<void()>& lose)>;

  struct Ending {
    int status;
    std::string errors;
  };

  Ending run_waiter(const Body& body) {
    Child recorder([](Channel& parent) {
      set_label("rank 3");
      std::array<Event, 2> events;
      const std::array promises{events[0].begin(), events[1].begin()};
      parent.send(events[0].ipc_handle());
      parent.send(events[1].ipc_handle());
      sleep_until_killed();
    });
    culprit_ = "pid " + std::to_string(recorder.pid());
    const Transcript errors;
    Child waiter([&](Channel& parent) {
      dup2(errors.fd(), STDERR_FILENO);
      TestStream& stream = new_stream();
      Inputs inputs{receive_event(parent), receive_event(parent)};
      body(stream, inputs, [&] {
        parent.notify();
        EXPECT_TRUE(
            eventually([&] { return inputs.second.info().broken != EVRING_OK; }, kPatience));
      });
    });
    relay_handle(recorder, waiter);
    relay_handle(recorder, waiter);
    waiter.await();
    recorder.kill();
    const int status = waiter.wait();
    return {status, errors.text()};
  }

  static void expect_to_fail(const TestStream& stream) {
    try {
      stream.synchronize();
      ADD_FAILURE() << "the stream ran on";
    } catch (const std::runtime_error& error) {
      EXPECT_NE(std::string(error.what()).find("CUDA_ERROR_ASSERT"), std::string::npos)
          << error.what();
    }
  }

  void expect_culprit_named(const Ending& ending) const {
    EXPECT_NE(ending.errors.find(culprit_), std::string::npos) << ending.errors;
    EXPECT_NE(ending.errors.find("rank 3"), std::string::npos) << ending.errors;
    EXPECT_EQ(ending.errors.find(culprit_), ending.errors.rfind(culprit_)) << ending.errors;
  }

  // CUDA's context fails, and the program lives to see it. HIP's cannot, so the process ends.
  void expect_stopped(const Body& body) {
    const Ending ending = run_waiter([&](TestStream& stream, Inputs& inputs, const auto& lose) {
      body(stream, inputs, lose);
      expect_to_fail(stream);
    });
    EXPECT_EQ(ending.status, on_hip() ? 1 : 0) << ending.errors;
    expect_culprit_named(ending);
    EXPECT_EQ(checks_run(), 0U);
  }

  // The body leaves one check behind its waits.
  void expect_spared(const Body& body) {
    const Ending ending = run_waiter([&](TestStream& stream, Inputs& inputs, const auto& lose) {
      body(stream, inputs, lose);
      std::this_thread::sleep_for(kPastTheGrace);
      stream.check(1);
      stream.synchronize();
      exit_normally();
    });
    EXPECT_EQ(ending.status, 0);
    EXPECT_EQ(ending.errors, "");
    EXPECT_EQ(checks_run(), 2U);
  }

  [[nodiscard]] std::uint64_t checks_run() const {
    return board_->payload.matches + board_->payload.mismatches;
  }

 private:
  std::string culprit_;
};

TEST_P(Unchecked, WorkBehindADroppedFenceNeverRuns) {
  expect_stopped([](TestStream& stream, Inputs& inputs, const auto& lose) {
    stream.wait(inputs.first);
    stream.check(1);
    lose();
  });
}

TEST_P(Unchecked, WorkBehindABatchOfWaitsAheadNeverRuns) {
  expect_stopped([](TestStream& stream, Inputs& inputs, const auto& lose) {
    wait_all(std::array{inputs.first.fence(2), inputs.second.fence(2)}, native(stream),
             {.ahead = true});
    stream.check(1);
    lose();
  });
}

TEST_P(Unchecked, AHeldFenceKeepsTheStreamUsableThoughItIsCheckedLate) {
  expect_spared([](TestStream& stream, Inputs& inputs, const auto& lose) {
    const Fence fence = stream.wait(inputs.first);
    stream.check(1);
    lose();
    stream.synchronize();
    std::this_thread::sleep_for(kPastTheGrace);
    EXPECT_EQ(outcome_now(fence), "ProducerLost");
  });
}

TEST_P(Unchecked, AWaitThatIsSaidToBeCheckedNeedsNoFence) {
  expect_spared([](TestStream& stream, Inputs& inputs, const auto& lose) {
    inputs.first.fence().wait(native(stream), {.checked = true});
    stream.check(1);
    lose();
  });
}

TEST_P(Unchecked, BeingToldOfTheSameDeathOnAnotherEventIsEnough) {
  expect_spared([](TestStream& stream, Inputs& inputs, const auto& lose) {
    stream.wait(inputs.first);
    stream.check(1);
    lose();
    EXPECT_EQ(outcome(inputs.second.fence()), "ProducerLost");
  });
}

EVRING_ON_GPU_BACKENDS(Unchecked);

// The rest does not depend on the back end.
using UncheckedOnCuda = Unchecked;

TEST_P(UncheckedOnCuda, ACCallerThatDoesNotAskForTheSequenceHoldsNoFence) {
  expect_stopped([](TestStream& stream, Inputs& inputs, const auto& lose) {
    EXPECT_EQ(evring_event_wait(inputs.first.native(), native(stream).native(), nullptr),
              EVRING_OK);
    stream.check(1);
    lose();
  });
}

TEST_P(UncheckedOnCuda, ACCallerLetsGoOfItsFenceWithTheEvent) {
  expect_stopped([](TestStream& stream, Inputs& inputs, const auto& lose) {
    EXPECT_EQ(evring_fence_wait({inputs.first.native(), 1}, native(stream).native(), nullptr),
              EVRING_OK);
    inputs.first.close();
    stream.check(1);
    lose();
  });
}

TEST_P(UncheckedOnCuda, AFenceThatWasWaitedForTwiceIsDroppedOnce) {
  expect_stopped([](TestStream& stream, Inputs& inputs, const auto& lose) {
    std::optional<Fence> fence = inputs.first.fence();
    stream.wait(*fence);
    stream.wait(*fence);
    fence.reset();
    stream.check(1);
    lose();
  });
}

TEST_P(UncheckedOnCuda, AFenceThatLivesOnlyForItsBlockedCallLetsNoWorkGo) {
  expect_stopped([](TestStream& stream, Inputs& inputs, const auto& lose) {
    stream.wait(inputs.first);
    stream.check(1);
    stream.check(1);
    // The stream's queue fills up, and the last call returns only when the stream has failed.
    std::atomic<int> calls = 0;
    const std::jthread enqueuer([&] {
      while (evring_fence_peek({inputs.first.native(), 1}) == EVRING_NOT_READY &&
             error_of([&] { stream.wait(inputs.first); }) == "none") {
        ++calls;
      }
    });
    for (int before = -1; std::exchange(before, calls) != calls;) {
      std::this_thread::sleep_for(kSeveralProbes);
    }
    lose();
  });
}

TEST_P(UncheckedOnCuda, NeitherAPeekNorAnotherFailureCountsAsBeingTold) {
  expect_stopped([](TestStream& stream, Inputs& inputs, const auto& lose) {
    stream.wait(inputs.first);
    stream.check(1);
    lose();
    EXPECT_EQ(evring_fence_peek({inputs.second.native(), 1}), EVRING_PRODUCER_LOST);
    Event unrelated;
    unrelated.abort("something else");
    EXPECT_EQ(outcome(unrelated.fence(1)), "Aborted");
  });
}

TEST_P(UncheckedOnCuda, EachAbortIsAFailureOfItsOwn) {
  const Ending ending = run_waiter([](TestStream& stream, Inputs&, const auto& lose) {
    lose();
    std::array<Event, 2> requests;
    stream.wait_ahead(requests[0].fence(1));
    stream.check(1);
    requests[1].abort("cancelled");
    EXPECT_EQ(outcome(requests[1].fence(1)), "Aborted");
    requests[0].abort("cancelled");
    expect_to_fail(stream);
  });
  EXPECT_NE(ending.errors.find("cancelled"), std::string::npos) << ending.errors;
  EXPECT_EQ(checks_run(), 0U);
}

TEST_P(UncheckedOnCuda, ACheckedWaitOnOneStreamDoesNotExcuseAnother) {
  expect_stopped([&](TestStream& stream, Inputs& inputs, const auto& lose) {
    inputs.first.fence().wait(native(new_stream()), {.checked = true});
    stream.wait(inputs.first);
    stream.check(1);
    lose();
  });
}

TEST_P(UncheckedOnCuda, AHeldFenceCoversTheSameFailureOnItsStream) {
  expect_spared([](TestStream& stream, Inputs& inputs, const auto& lose) {
    stream.wait(inputs.first);
    const Fence fence = stream.wait(inputs.second);
    stream.check(1);
    lose();
    stream.synchronize();
    EXPECT_EQ(outcome_now(fence), "ProducerLost");
  });
}

TEST_P(UncheckedOnCuda, AFailedWaitForManyChecksThemAll) {
  expect_spared([](TestStream& stream, Inputs& inputs, const auto& lose) {
    Event cancelled;
    Event cancelled_later;
    std::vector<Fence> fences;
    fences.push_back(inputs.first.fence());
    fences.push_back(cancelled.fence(1));
    fences.push_back(cancelled_later.fence(1));
    wait_all(fences, native(stream), {.ahead = true});
    stream.check(1);
    lose();
    cancelled.abort("a second failure");
    EXPECT_EQ(error_of([&] { wait_all(fences); }), "ProducerLost");
    fences.clear();
    cancelled_later.abort("a third");
  });
}

TEST_P(UncheckedOnCuda, APollersCompletionTellsTheProgram) {
  expect_spared([](TestStream& stream, Inputs& inputs, const auto& lose) {
    Poller poller;
    poller.add(stream.wait(inputs.first), 7);
    stream.check(1);
    lose();
    pollfd readable{poller.fd(), POLLIN, 0};
    poll(&readable, 1, -1);
    EXPECT_EQ(poller.take().at(0).status, EVRING_PRODUCER_LOST);
  });
}

TEST_P(UncheckedOnCuda, DroppingAFailedFenceUncheckedFailsTheStreamAfterAll) {
  const Ending ending = run_waiter([](TestStream& stream, Inputs& inputs, const auto& lose) {
    {
      const Fence fence = stream.wait(inputs.first);
      lose();
      stream.synchronize();
    }
    expect_to_fail(stream);
    exit_normally();
  });
  EXPECT_EQ(ending.status, 1);
  expect_culprit_named(ending);
}

TEST_P(UncheckedOnCuda, AnExitWithAFailedFenceUncheckedIsNoSuccess) {
  const Ending ending = run_waiter([](TestStream& stream, Inputs& inputs, const auto& lose) {
    const Fence fence = stream.wait(inputs.first);
    lose();
    stream.synchronize();
    exit_normally();
  });
  EXPECT_EQ(ending.status, 1);
  expect_culprit_named(ending);
}

TEST_P(UncheckedOnCuda, TheProcessEndsIfItsContextWasTooBusyToLoadTheAssert) {
  const Ending ending = run_waiter([&](TestStream& stream, Inputs& inputs, const auto& lose) {
    new_stream().hold(board_->gate);
    stream.wait(inputs.first);
    stream.check(1);
    lose();
    sleep_until_killed();
  });
  EXPECT_EQ(ending.status, 1);
  expect_culprit_named(ending);
  EXPECT_EQ(checks_run(), 0U);
}

#ifdef EVRING_HAVE_CUDA
TEST_P(UncheckedOnCuda, WorkBehindAGraphsWaitRunsOnlyWhileItsFenceIsHeld) {
  const Ending ending = run_waiter([&](TestStream& any, Inputs&, const auto& lose) {
    lose();
    auto& stream = dynamic_cast<cuda::Stream&>(any);
    prepare(stream.native());
    std::array inputs{Event({.external = true}), Event({.external = true})};
    std::optional<Fence> held;
    const cuda::Graph holding(stream, [&] {
      held = stream.wait(inputs[0]);
      stream.check(1);
    });
    const cuda::Graph dropping(stream, [&] {
      stream.wait(inputs[1]);
      stream.check(1);
    });
    holding.launch();
    inputs[0].abort("held");
    stream.synchronize();
    dropping.launch();
    inputs[1].abort("dropped");
    expect_to_fail(stream);
  });
  EXPECT_EQ(ending.status, 0);
  EXPECT_NE(ending.errors.find("dropped"), std::string::npos) << ending.errors;
  EXPECT_EQ(checks_run(), 1U);
}
#endif

EVRING_ON_CUDA_BACKENDS(UncheckedOnCuda);

}  // namespace
}  // namespace evring::test
