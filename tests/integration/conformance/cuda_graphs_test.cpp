// Records and waits captured in CUDA graphs: replay k pairs with record k.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <random>
#include <thread>
#include <tuple>
#include <vector>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/native.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/support/cuda_graph.hpp"

namespace evring::test {
namespace {

// Mostly nothing, and now and then long enough for the other side to run ahead.
void jitter(void* /*unused*/ = nullptr) {
  thread_local std::minstd_rand random(std::random_device{}());
  if (random() % 8 == 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 1500));
  }
}

// One side of a channel with one buffer. In round k it waits for record k of one event, works on
// the payload, and makes a record of the other.
struct Side {
  const char* awaited;
  const char* recorded;
  void (TestStream::*on_stream)(std::uint64_t);
  void (Payload::*on_host)(std::uint64_t);
};
constexpr Side kProducer{"empty", "full", &TestStream::fill, &Payload::fill};
constexpr Side kConsumer{"full", "empty", &TestStream::check, &Payload::check};

class CudaGraphs : public Conformance {
 protected:
  using Player = void (CudaGraphs::*)(const Side&, std::uint64_t);

  void pass_payloads(std::uint64_t rounds, Player producing, Player consuming) {
    const Child owner([](Channel& parent) {
      Event empty({.name = "empty", .external = true});
      const Event full({.name = "full", .external = true});
      empty.record(kHost);
      parent.notify();
      sleep_until_killed();
    });
    owner.await();
    Child producer([&] { (this->*producing)(kProducer, rounds); });
    Child consumer([&] { (this->*consuming)(kConsumer, rounds); });
    producer.join();
    consumer.join();
    EXPECT_EQ(board_->payload.matches, rounds);
    EXPECT_EQ(board_->payload.mismatches, 0U);
  }

 public:
  void by_graph(const Side& side, std::uint64_t rounds) {
    cuda::Stream stream(primary_context());
    const Event awaited = Event::open(side.awaited);
    Event recorded = Event::open(side.recorded);
    const cuda::Graph graph(stream, [&] {
      stream.wait(awaited);
      EVRING_CUDA_CALL(cuLaunchHostFunc, stream.native(), jitter, nullptr);
      (stream.*side.on_stream)(Payload::kNext);
      stream.record(recorded);
    });
    for (std::uint64_t round = 1; round <= rounds; ++round) {
      jitter();
      graph.launch();
    }
    EXPECT_EQ(outcome(awaited.fence(rounds), kHangGuard), "completed");
    stream.synchronize();
  }

  void by_host(const Side& side, std::uint64_t rounds) {
    const Event awaited = Event::open(side.awaited);
    Event recorded = Event::open(side.recorded);
    for (std::uint64_t round = 1; round <= rounds; ++round) {
      awaited.fence(round).synchronize(kPatience);
      jitter();
      (board_->payload.*side.on_host)(round);
      recorded.record(kHost);
    }
  }
};

TEST_P(CudaGraphs, TwoProcessesReplayAThousandTimesWithJitter) {
  pass_payloads(1000, &CudaGraphs::by_graph, &CudaGraphs::by_graph);
}

TEST_P(CudaGraphs, AHostFeedsAGraph) {
  pass_payloads(200, &CudaGraphs::by_host, &CudaGraphs::by_graph);
}

TEST_P(CudaGraphs, AGraphFeedsAHost) {
  pass_payloads(200, &CudaGraphs::by_graph, &CudaGraphs::by_host);
}

TEST_P(CudaGraphs, ADirectRecordOnAFullStreamDoesNotHoldUpTheGraphAheadOfIt) {
  Child recorder([&](Channel& parent) {
    cuda::Stream stream(primary_context());
    Event event({.external = true});
    const cuda::Graph graph(stream, [&] { stream.record(event); });
    graph.launch();
    EXPECT_EQ(outcome(event.fence(1)), "completed");
    stream.hold(board_->gate);
    graph.launch();
    parent.notify();
    // The replay finds the ring full of these, and so breaks the event.
    const std::string error = error_of([&] {
      for (int i = 0; i < 100'000; ++i) {
        stream.record(event);
      }
    });
    EXPECT_EQ(error, "Aborted");
    stream.synchronize();
  });
  recorder.await();
  std::this_thread::sleep_for(
      kSeveralProbes);  // A driver spins on a full stream, so nothing shows.
  board_->gate.open();
  recorder.join();
}

TEST_P(CudaGraphs, AFaultBeforeALaunchedRecordBreaksTheEvent) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    Event event({.external = true});
    const cuda::Graph graph(stream, [&] { stream.record(event); });
    graph.launch();
    EXPECT_EQ(outcome(event.fence(1)), "completed");
    stream.hold(board_->gate);
    stream.fail_assertion();
    graph.launch();
    board_->gate.open();
    EXPECT_EQ(outcome(event.fence(2)), "DeviceError");
  });
}

TEST_P(CudaGraphs, AKilledPeerReleasesEveryLaterReplayAndSetsTheStatusWord) {
  constexpr std::uint64_t kMade = 3;
  Child producer([&](Channel& parent) {
    cuda::Stream stream(primary_context());
    Event event({.external = true});
    cuda::Graph(stream, [&] { stream.record(event); }).launch(kMade);
    parent.send(event.ipc_handle());
    sleep_until_killed();
  });
  Child consumer([&](Channel& parent) {
    cuda::Stream stream(primary_context());
    const StatusWord status(stream);
    const Event event = receive_event(parent);
    const cuda::Graph graph(stream, [&] {
      event.fence(1).wait(stream.native(), {.status = status.get()});
      stream.fill(Payload::kNext);
    });
    graph.launch(kMade);
    EXPECT_EQ(status.read(), 0U);
    graph.launch(5);
    EXPECT_TRUE(stays_blocked(stream));
    EXPECT_TRUE(board_->payload.holds(kMade));
    parent.notify();

    EXPECT_EQ(status.read(), 1U);
    EXPECT_TRUE(board_->payload.holds(kMade + 5));
    EXPECT_EQ(outcome_now(event.fence(kMade)), "completed");
    EXPECT_EQ(outcome_now(event.fence(kMade + 1)), "ProducerLost");
  });
  relay_handle(producer, consumer);
  consumer.await();
  producer.kill();
  consumer.join();
}

TEST_P(CudaGraphs, BreakAfterCountsFromAReplayAndNotFromTheCapture) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    const StatusWord status(stream);
    Event event({.external = true});
    const cuda::Graph graph(stream, [&] {
      event.fence(1).wait(stream.native(), {.break_after = kMoment, .status = status.get()});
    });
    EXPECT_EQ(outcome(event.fence(1), kSeveralProbes), "pending");
    event.record(kHost);
    graph.launch();
    EXPECT_EQ(status.read(), 0U);
    graph.launch();
    EXPECT_EQ(status.read(), 1U);
    EXPECT_EQ(outcome_now(event.fence(2)), "Aborted");
  });
}

TEST_P(CudaGraphs, ACapturedBatchAdvancesEachEventFromItsOwnFence) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    std::vector<Event> inputs;
    std::vector<Event> outputs;
    std::vector<Fence> firsts;
    for (const std::uint64_t first : {1, 3}) {
      firsts.push_back(inputs.emplace_back(EventOptions{.external = true}).fence(first));
      outputs.emplace_back(EventOptions{.external = true});
    }
    const cuda::Graph graph(stream, [&] {
      wait_all(firsts, stream.native());
      std::vector<std::uint64_t> sequences(outputs.size(), 7);
      record_all(outputs, stream.native(), sequences);
      EXPECT_EQ(sequences.back(), 0U);
    });
    inputs.back().record(kHost);
    inputs.back().record(kHost);
    graph.launch(2);
    for (const std::uint64_t replay : {1, 2}) {
      inputs[replay % 2].record(kHost);
      EXPECT_TRUE(stays_pending(outputs.front().fence(replay)));
      inputs[1 - replay % 2].record(kHost);
      EXPECT_EQ(outcome(outputs.front().fence(replay)), "completed");
      EXPECT_EQ(outcome(outputs.back().fence(replay)), "completed");
    }
    stream.synchronize();
  });
}

TEST_P(CudaGraphs, EachRefusalAddsNothingAndLeavesTheCaptureValid) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    Event plain;
    Event timed({.timed = true, .external = true});
    Event event({.external = true});
    Event again = Event::from_ipc_handle(event.ipc_handle());
    Event waited_for({.external = true});
    waited_for.record(kHost).synchronize();
    Event broken({.external = true});
    broken.abort("before the capture");
    ASSERT_EQ(outcome(broken.fence(1)), "Aborted");
    const EventPool pool;
    PooledEvent pooled = pool.acquire(stream.native());

    const cuda::Graph graph(stream, [&] {
      EXPECT_EQ(error_of([&] { stream.record(plain); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.wait(plain); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.record(timed); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.record(event, 1); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.wait(event.fence(0)); }), "Unsupported");
      EXPECT_EQ(error_of([&] { std::ignore = pool.record(stream.native()); }), "Unsupported");
      EXPECT_EQ(error_of([&] { pooled.record(stream.native()); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.record(broken); }), "Aborted");
      EXPECT_EQ(error_of([&] { stream.wait(broken.fence(1)); }), "Aborted");
      EXPECT_EQ(error_of([&] { stream.wait(waited_for); }), "Unsupported");
      stream.record(event);
      EXPECT_EQ(error_of([&] { stream.record(event); }), "Unsupported");
      EXPECT_EQ(error_of([&] { stream.record(again); }), "Unsupported");
    });
    EXPECT_EQ(graph.nodes(), 1U);
    graph.launch();
    stream.synchronize();
    EXPECT_EQ(event.info().sequence, 1U);

    EXPECT_EQ(error_of([&] { std::ignore = again.query(); }), "Unsupported");
    EXPECT_EQ(error_of([&] { again.synchronize(kMoment); }), "Unsupported");
    EXPECT_EQ(error_of([&] { stream.wait(again); }), "Unsupported");
  });
}

TEST_P(CudaGraphs, AGraphKeepsItsEventsAfterTheirCloseAndUntilItIsDestroyed) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    Event input({.name = "input", .external = true});
    Event output({.name = "output", .external = true});
    cuda::Graph graph(stream, [&] {
      stream.wait(input);
      stream.record(output);
    });
    input.close();
    output.close();

    graph.launch();
    Event::open("input").record(kHost);
    const Event observer = Event::open("output");
    EXPECT_EQ(outcome(observer.fence(1)), "completed");
    EXPECT_TRUE(stays_pending(observer.fence(2)));
    stream.synchronize();

    graph.destroy();
    EXPECT_EQ(outcome(observer.fence(2)), "ProducerClosed");
    EXPECT_TRUE(
        eventually([] { return error_of([] { Event::open("input"); }) == "NotFound"; }, kPatience));
  });
}

EVRING_ON_CUDA_BACKENDS(CudaGraphs);

}  // namespace
}  // namespace evring::test
