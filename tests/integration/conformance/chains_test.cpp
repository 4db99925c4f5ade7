// Failure flows downstream: what becomes of the records behind a stream wait that fails.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"

#ifdef EVRING_HAVE_CUDA
#include "tests/support/cuda_graph.hpp"
#endif

namespace evring::test {
namespace {

// Waits for the record to be over, without telling the program of a failure.
std::string peek_outcome(const Fence& fence) {
  evring_status status = EVRING_NOT_READY;
  EXPECT_TRUE(eventually(
      [&] { return (status = evring_fence_peek(fence.native())) != EVRING_NOT_READY; }, kPatience));
  return status == EVRING_OK ? "completed" : evring_status_name(status);
}

class Chains : public Conformance {
 protected:
  static void promise_for_ever(Channel& parent) {
    Event event;
    const Promise promise = event.begin();
    parent.send(event.ipc_handle());
    sleep_until_killed();
  }

  // A stage that drops its fence and never looks back.
  Child::Body stage() {
    return [this](Channel& parent) {
      TestStream& stream = new_stream();
      Event output;
      stream.wait(receive_event(parent));
      stream.fill(1);
      stream.record(output);
      parent.send(output.ipc_handle());
      sleep_until_killed();
    };
  }

  static void expect_lost(const Handle& handle, pid_t culprit) {
    in_child([&] {
      try {
        Event::from_ipc_handle(handle).synchronize(kPatience);
        ADD_FAILURE() << "a failure was reported as success";
      } catch (const ProducerLost& error) {
        EXPECT_EQ(error.culprit().pid, culprit);
        EXPECT_EQ(error.reason(),
                  "it was recorded behind a failed wait: "
                  "a recorder died with its record unfinished");
      }
    });
  }
};

TEST_P(Chains, TheLastOfFourProcessesLearnsOfTheFirstOnesDeath) {
  Child source(promise_for_ever);
  Child second(stage());
  Child third(stage());
  relay_handle(source, second);
  relay_handle(second, third);
  const auto last = third.receive<Handle>();
  source.kill();
  expect_lost(last, source.pid());
  EXPECT_TRUE(board_->payload.holds(0));
}

TEST_P(Chains, AStoppedStageHoldsUpNoOtherWaiterAndStillPassesTheFailureOn) {
  Child source(promise_for_ever);
  Child stopped(stage());
  Child running(stage());
  const auto input = source.receive<Handle>();
  stopped.send(input);
  running.send(input);
  const auto late = stopped.receive<Handle>();
  const auto prompt = running.receive<Handle>();
  stopped.suspend();
  source.kill();
  expect_lost(prompt, source.pid());
  in_child([&] { EXPECT_TRUE(stays_pending(Event::from_ipc_handle(late).fence())); });
  stopped.resume();
  expect_lost(late, source.pid());
  EXPECT_TRUE(board_->payload.holds(0));
}

TEST_P(Chains, RecordsFailUntilTheProgramIsToldAndOnThatStreamAlone) {
  in_child([&] {
    TestStream& stream = new_stream();
    TestStream& bystander = new_stream();
    Event input;
    const Promise promise = input.begin();
    std::array<Event, 5> outputs;
    const Fence awaited = stream.wait(input);
    const Fence before_the_break = stream.record(outputs[0]);
    input.abort("planned");
    stream.synchronize();
    const Fence after_the_break = stream.record(outputs[1]);
    std::array<std::uint64_t, 1> sequences{};
    record_all(std::span(outputs).subspan(2, 1), native(stream), sequences);

    EXPECT_EQ(peek_outcome(before_the_break), "Aborted");
    EXPECT_EQ(peek_outcome(after_the_break), "Aborted");
    EXPECT_EQ(peek_outcome(outputs[2].fence(sequences[0])), "Aborted");
    EXPECT_EQ(peek_outcome(bystander.record(outputs[3])), "completed");
    EXPECT_EQ(outcome(awaited), "Aborted");
    EXPECT_EQ(outcome(stream.record(outputs[4])), "completed");
  });
}

TEST_P(Chains, BeingToldDoesNotSaveARecordThatWasMadeBefore) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event input;
    Event output;
    prepare(native(stream));
    stream.hold(board_->gate);
    stream.wait_ahead(input.fence(1));
    const Fence made_before = stream.record(output);
    input.abort("planned");
    EXPECT_EQ(outcome(input.fence(1)), "Aborted");
    board_->gate.open();
    EXPECT_EQ(outcome(made_before), "Aborted");
    stream.synchronize();
  });
}

TEST_P(Chains, TheEndOfTheInputLosesNoOutputThatWasAheadOfIt) {
  in_child([&] {
    TestStream& stream = new_stream();
    TestStream& bystander = new_stream();
    Event producer({.producer = true});
    const Event input = Event::from_ipc_handle(producer.ipc_handle());
    Event output;
    Event unrelated;
    prepare(native(stream));
    stream.hold(board_->gate);
    for (std::uint64_t step = 1; step <= 4; ++step) {
      stream.wait_ahead(input.fence(step));
      stream.record(output);
    }
    bystander.wait_ahead(unrelated.fence(1));
    producer.record(kHost);
    producer.record(kHost);
    producer.close();
    EXPECT_EQ(outcome(input.fence(3)), "ProducerClosed");
    unrelated.record(kHost);
    bystander.synchronize();

    board_->gate.open();
    EXPECT_EQ(outcome(output.fence(2)), "completed");
    EXPECT_EQ(outcome(output.fence(3)), "ProducerClosed");
    stream.synchronize();
  });
}

TEST_P(Chains, AnEndThatCutsOffAnotherStreamsRecordIsNotCalledAClose) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event producer({.producer = true});
    Event output;
    const Promise earlier = output.begin();
    const Fence awaited = producer.fence(1);
    stream.wait_ahead(awaited);
    stream.record(output);
    producer.close();
    EXPECT_EQ(outcome(earlier.fence()), "Aborted");
    EXPECT_EQ(outcome(awaited), "ProducerClosed");
  });
}

TEST_P(Chains, AWaitLeavesNoNameBehindOnceItsRecordIsOver) {
  in_child([&] {
    TestStream& stream = new_stream();
    for (int round = 0; round < 3; ++round) {
      Event event({.name = "again"});
      Promise promise = event.begin();
      stream.wait(event);
      promise.complete();
    }
  });
}

EVRING_ON_GPU_BACKENDS(Chains);

using ChainsOnCuda = Chains;

TEST_P(ChainsOnCuda, SixteenStreamsPassOnTheFailuresOfTheirOwnInputsAlone) {
  in_child([&] {
    constexpr std::size_t kStreams = 16;
    std::vector<TestStream*> streams(kStreams);
    std::ranges::generate(streams, [&] { return &new_stream(); });
    std::array<Event, kStreams> inputs;
    std::array<Event, kStreams> outputs;
    std::vector<Fence> held;
    for (std::size_t i = 0; i < kStreams; ++i) {
      streams[i]->wait_ahead(held.emplace_back(inputs[i].fence(1)));
      streams[i]->record(outputs[i]);
    }
    for (std::size_t i = 0; i < kStreams; ++i) {
      i % 3 == 0 ? inputs[i].abort("planned") : static_cast<void>(inputs[i].record(kHost));
    }
    for (std::size_t i = 0; i < kStreams; ++i) {
      EXPECT_EQ(outcome(outputs[i].fence(1)), i % 3 == 0 ? "Aborted" : "completed") << i;
      streams[i]->synchronize();
    }
  });
}

#ifdef EVRING_HAVE_CUDA
TEST_P(ChainsOnCuda, AGraphsWaitFailsTheGraphsRecordAndOneBehindItsLaunch) {
  in_child([&] {
    cuda::Stream captured(primary_context());
    cuda::Stream bystander(primary_context());
    Event input({.external = true});
    Event output({.external = true});
    Event direct;
    Event unrelated;
    const cuda::Graph graph(captured, [&] {
      input.fence(1).wait(captured.native(), {.checked = true});
      captured.record(output);
    });
    graph.launch(3);
    const Fence behind_the_launch = captured.record(direct);
    input.record(kHost);
    EXPECT_EQ(outcome(output.fence(1)), "completed");
    const Fence elsewhere = bystander.record(unrelated);
    input.abort("planned");
    EXPECT_EQ(outcome(output.fence(2)), "Aborted");
    EXPECT_EQ(outcome(behind_the_launch), "Aborted");
    EXPECT_EQ(outcome(elsewhere), "completed");
    captured.synchronize();
  });
}

TEST_P(ChainsOnCuda, AWaitFailsTheRecordOfAGraphThatWasLaunchedBehindIt) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    Event input;
    Event output({.external = true});
    const cuda::Graph graph(stream, [&] { stream.record(output); });
    stream.wait_ahead(input.fence(1));
    graph.launch();
    input.abort("planned");
    EXPECT_EQ(outcome(input.fence(1)), "Aborted");
    stream.synchronize();
    EXPECT_EQ(outcome(output.fence(1)), "Aborted");
  });
}
#endif

EVRING_ON_CUDA_BACKENDS(ChainsOnCuda);

}  // namespace
}  // namespace evring::test
