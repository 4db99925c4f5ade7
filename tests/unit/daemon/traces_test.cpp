// The daemon's side of a trace, on a clock that the test turns.
#include "tests/unit/daemon/logic.hpp"

namespace evring::daemon {
namespace {

struct FakeTracer final : TraceSink {
  bool is_full() override { return full; }

  void send(const TraceBatch& batch, std::uint64_t missed) override {
    dropped += batch.dropped + missed;
    for (const TraceBatch::Step& step : batch.steps) {
      steps.push_back(step.entry);
    }
  }

  void finish(const std::optional<base::Error>& error) override { has_ended = !error; }

  bool full = false;
  bool has_ended = false;
  std::uint64_t dropped = 0;
  std::vector<shm::JournalEntry> steps;
};

using Tracing = Logic;

TEST_F(Tracing, AReaderThatFallsBehindIsToldWhatItMissedAndCostsAnotherNothing) {
  FakeTracer slow;
  FakeTracer fast;
  events().create("event", {});
  domain_->traces().begin(1, 1s, slow);
  domain_->traces().begin(2, 1s, fast);
  events().record("event", 0);
  sleep_through(100ms);
  slow.full = true;
  events().record("event", 0);
  events().record("event", 0);
  sleep_through(1s);
  EXPECT_TRUE(slow.has_ended);
  EXPECT_EQ(slow.steps.size(), 1);
  EXPECT_EQ(slow.dropped, 2);
  EXPECT_EQ(fast.steps.size(), 3);
  EXPECT_EQ(fast.dropped, 0);
  EXPECT_TRUE(domain_->traces().empty());
}

TEST_F(Tracing, AWriteAfterTheBreakIsNotTakenForACompletion) {
  FakeTracer tracer;
  FakeClient client(*domain_);
  const FakeEvent event = client.create();
  domain_->traces().begin(1, 1s, tracer);
  for (const std::uint64_t sequence : {1, 2}) {
    client.record(event, shm::Recorder::kGpu);
    shm::write_journal(client.arena(), {.time = base::to_ns(now_),
                                        .base = event.base,
                                        .position = event.base + sequence,
                                        .ring = event.ring.index(),
                                        .step = shm::JournalStep::kStreamRecord});
  }
  sleep_through(10ms);
  event.complete(1);
  client.die();
  advance(0ms);
  event.complete(2);
  sleep_through(1s);
  ASSERT_EQ(tracer.steps.size(), 4);
  EXPECT_EQ(tracer.steps[2].step, TraceBatch::kSeenCompleted);
  EXPECT_EQ(tracer.steps[3].step, TraceBatch::kSeenFailed);
}

TEST_F(Tracing, GoesOnInTheArenaThatReplacesADroppedOne) {
  FakeTracer tracer;
  domain_->traces().begin(1, 1s, tracer);
  domain_->arenas().primary();
  advance(1ms);
  domain_->drop_idle_arenas();
  events().create("event", {});
  advance(1ms);
  events().record("event", 0);
  sleep_through(1s);
  EXPECT_EQ(tracer.steps.size(), 1);
}

}  // namespace
}  // namespace evring::daemon
