#include "bench/harness/pair.hpp"

#include <sched.h>

#include <chrono>
#include <utility>

#include "bench/harness/machine.hpp"
#include "bench/harness/worker.hpp"
#include "tests/support/posix.hpp"
#include "tests/support/shared.hpp"

namespace evring::bench {
namespace {

// Only this thread: those that evring and the driver have started stay free to run elsewhere.
void pin_thread(std::size_t side) {
  const std::vector<int> cpus = usable_cpus();
  // The first CPU takes most interrupts, and the next two are different cores whichever way
  // hyperthreads are numbered.
  const std::size_t skipped = cpus.size() > 2 ? 1 : 0;
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpus[(skipped + side) % cpus.size()], &only);
  test::checked(sched_setaffinity(0, sizeof only, &only), "sched_setaffinity");
}

}  // namespace

Measure Pair::of(void (*side)(Pair&)) {
  return [side](const Trial& trial) {
    const test::Shared<Stage> stage;
    const auto start = [&](std::size_t index) {
      return Worker([&](Channel& parent) {
        Pair pair(*stage, index, trial.quick);
        side(pair);
        parent.send(pair.summaries_.size());
        for (const Summary& summary : pair.summaries_) {
          parent.send(summary);
        }
      });
    };
    Worker leader = start(0);
    Worker follower = start(1);

    // The leader would wait for a failed follower for ever.
    const Clock::time_point deadline = Clock::now() + kHangGuard;
    while (!leader.readable(std::chrono::milliseconds(200))) {
      follower.rethrow_failure();
      require(Clock::now() < deadline, "the row hangs");
    }
    std::vector<Summary> summaries(leader.receive<std::size_t>());
    for (Summary& summary : summaries) {
      summary = leader.receive<Summary>();
    }
    return summaries;
  };
}

void Pair::meet() {
  stage_.meetings[index_].set(++meetings_);
  while (!stage_.meetings[1 - index_].reached(meetings_)) {
    sched_yield();
  }
}

Lane Pair::lane() {
  std::array<Word, 2>& words = stage_.lanes.at(lanes_++);
  return {words[index_], words[1 - index_]};
}

void Pair::alternate(Plan plan, const std::vector<Contestant>& contestants) {
  const std::uint64_t rounds = quick_ ? 2 : plan.rounds;
  const std::uint64_t warm_up = 1 + rounds / 10;
  std::vector<std::vector<double>> samples_us(contestants.size());
  pin_thread(index_);

  for (std::uint64_t round = 1; round <= warm_up + rounds; ++round) {
    // The order shifts each round, so that nobody always runs first.
    for (std::size_t place = 0; place < contestants.size(); ++place) {
      const std::size_t which = (round + place) % contestants.size();
      Block block(round, plan.steps, samples_us[which]);
      meet();
      contestants[which].turn(block);
      if (round <= warm_up) {
        samples_us[which].clear();
      }
    }
  }
  meet();

  for (std::size_t which = 0; leads() && which < contestants.size(); ++which) {
    summaries_.push_back(summarize(contestants[which].name, std::move(samples_us[which])));
  }
}

}  // namespace evring::bench
