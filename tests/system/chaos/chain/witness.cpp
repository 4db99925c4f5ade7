#include "tests/system/chaos/chain/witness.hpp"

#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "tests/support/cuda_context.hpp"

namespace evring::chaos::chain {
namespace {

constexpr std::chrono::milliseconds kBystanderPeriod{4};

// A stream that waits for a record that will never be made, so that only a break releases it.
struct FellowWaiter {
  explicit FellowWaiter(const Handle& event)
      : fence(Event::from_ipc_handle(event).fence(kMaxSteps)) {
    stream.wait_ahead(fence, kForever);
  }

  test::Shared<test::Board> board;
  test::cuda::Context context{board};
  test::cuda::Stream stream{context};
  Fence fence;
};

void note_outcomes(const Event& event, Link& link) {
  for (Step step = 1; step <= kMaxSteps; ++step) {
    try {
      link.outcomes.at(step) = event.fence(step).query() ? Outcome::kCompleted : Outcome::kPending;
    } catch (const Broken& broken) {
      link.outcomes.at(step) = Outcome::kFailed;
      link.blame = Blame::of(broken);
    }
  }
}

void await_break(const Event& event) {
  try {
    event.fence(kMaxSteps).synchronize();
  } catch (const Broken&) {
    return;
  }
  throw std::runtime_error("a record that nobody has made has completed");
}

}  // namespace

void run_witness(const Plan& plan, History& history) {
  Event bystander({.producer = true});
  history.bystander = bystander.ipc_handle();
  bystander.record(kHost);

  std::array<std::vector<Event>, kStages - 1> events;
  for (std::size_t stage = kSource; stage < kSink; ++stage) {
    while (!test::eventually([&] { return history.stages.at(stage).has_exported.load(); })) {
    }
    for (std::size_t lane = 0; lane < plan.lanes; ++lane) {
      events.at(stage).push_back(Event::from_ipc_handle(history.links.at(stage).at(lane).event));
    }
  }
  std::optional<FellowWaiter> fellow;
  if (plan.stopped) {
    fellow.emplace(history.links.at(*plan.stopped - 1).front().event);
  }
  history.is_witness_ready = true;

  while (!history.is_over) {
    std::this_thread::sleep_for(kBystanderPeriod);
    bystander.record(kHost);
    history.is_witness_released = fellow && fellow->stream.idle();
  }

  for (std::size_t stage = kSource; stage < kSink; ++stage) {
    for (std::size_t lane = 0; lane < plan.lanes; ++lane) {
      if (stage >= plan.victim) {
        await_break(events.at(stage).at(lane));
      }
      note_outcomes(events.at(stage).at(lane), history.links.at(stage).at(lane));
    }
  }
}

}  // namespace evring::chaos::chain
