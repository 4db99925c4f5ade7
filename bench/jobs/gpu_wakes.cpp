// How soon a host thread in another process learns that a GPU record has completed.
#include <chrono>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <thread>
#include <vector>

#include "bench/harness/job.hpp"
#include "bench/links/gpu_links.hpp"

namespace evring::bench {
namespace {

using namespace std::chrono_literals;

void pass_time(Clock::duration length) {
  const Clock::time_point end = Clock::now() + length;
  std::this_thread::sleep_until(end - 1ms);
  while (Clock::now() < end) {
  }
}

// The leader's clock runs until the follower's acknowledgement, a store that costs all the same.
// A block's last record is not timed but held behind a gate, to show that the follower does wait.
void wake_spinning_host(Team& team) {
  Field field(team, WaitPolicy::kSpin);
  PolledCudaLink polled_cuda(team, field.gpu);
  PolledRocm<RocmLink> polled_rocm(team, field.gpu);
  const Lane gate = team.lane();
  const Lane woken = team.lane();
  std::uint64_t wakes = 0;

  const auto step = [&](auto& link, Block& block, std::uint64_t n) {
    const bool held = n == block.last_step();
    ++wakes;
    if (!team.leads()) {
      link.synchronize(n);
      require(!held || gate.theirs.reached(wakes), "a wait ended early");
      woken.mine.set(wakes);
    } else if (held) {
      field.gpu.wait(gate.mine, wakes);
      link.record(n);
      link.announce(n);
      pass_time(100us);
      gate.mine.set(wakes);
    } else {
      block.add(time_of([&] {
        link.record(n);
        link.announce(n);
        woken.theirs.spin_until(wakes);
      }));
    }
  };
  const auto turn = [&](auto& link, Block& block) {
    block.time([&] { block.each([&](std::uint64_t n) { step(link, block, n); }); });
    field.gpu.synchronize();
    require(team.leads() || link.has_heard(block.last_step()), "a record did not arrive");
  };
  team.compete("", {.blocks = 100, .steps = 200}, turn, field.evring, field.cuda, polled_cuda,
               apart(field.rocm, {.blocks = 10, .steps = 10}), polled_rocm, field.bare);
}

// The lengths of a row's waits. They lie evenly between the two, so that no waiter's rhythm of naps
// is in step with them.
struct Waits {
  Clock::duration shortest;
  Clock::duration longest;
  // If this is set, only every fifth wait is of those lengths, and a sample. The rest are of this.
  Clock::duration between{};

  [[nodiscard]] bool is_sample(std::uint64_t n) const { return between == 0s || n % 5 == 1; }

  [[nodiscard]] Clock::duration length(std::uint64_t n) const {
    const double fraction = std::fmod(static_cast<double>(n) * std::numbers::phi, 1.0);
    return is_sample(n)
               ? shortest +
                     std::chrono::duration_cast<Clock::duration>((longest - shortest) * fraction)
               : between;
  }
};

// The record is held behind a gate. Lateness counts from when the leader, spinning, sees a write
// that the stream makes just before the record, so even the floor's is above zero. The CPU use is
// the waiting process's.
auto held_turn(Team& team, const Gpu& gpu, Waits waits) {
  return [&team, &gpu, waits, gate = team.lane(), passed = team.lane(), woken = team.lane(),
          turns = std::uint64_t{0}](auto& link, Block& block) mutable {
    const std::uint64_t n = block.number();
    ++turns;
    if (team.leads()) {
      gpu.wait(gate.mine, turns);
      gpu.write(passed.mine, turns);
      link.record(n);
      link.announce(n);
      team.meet();
      pass_time(block.is_rehearsal() ? 100us : waits.length(n));
      gate.mine.set(turns);
      passed.mine.spin_until(turns);
      const Clock::duration lateness = time_of([&] { woken.theirs.spin_until(turns); });
      if (block.is_rehearsal() || waits.is_sample(n)) {
        block.add(lateness);
      }
      gpu.synchronize();
    } else {
      team.meet();
      block.time([&] {
        link.synchronize(n);
        woken.mine.set(turns);
      });
      require(gate.theirs.reached(turns) && link.has_heard(n), "a wait ended early");
    }
  };
}

// Those that nap are late by anything up to a nap, so they need more samples than those that spin.
void compete_in_waits(Team& team, const Gpu& gpu, std::string_view part, Waits waits,
                      std::uint64_t napping, std::uint64_t spinning) {
  EvringLink evring(team, gpu.stream());
  CudaLink cuda(team, gpu);
  BlockingCudaLink blocking(team, gpu);
  RocmLink rocm(team, gpu);
  BareStreamLink bare(team, gpu);
  const Plan few{.blocks = spinning, .steps = 1};
  team.compete(part, {.blocks = napping, .steps = 1}, held_turn(team, gpu, waits), evring,
               apart(cuda, few), apart(blocking, few), apart(rocm, few), apart(bare, few));
}

void steady_waits(Team& team) {
  const Gpu gpu(team.memory());
  compete_in_waits(team, gpu, "100us", {90us, 110us}, 400, 100);
  compete_in_waits(team, gpu, "10ms", {9800us, 10200us}, 150, 20);
  compete_in_waits(team, gpu, "100ms", {98ms, 102ms}, 50, 7);
  compete_in_waits(team, gpu, "change", {5ms, 20ms, 10ms}, 400, 25);
}

void irregular_waits(Team& team) {
  const Gpu gpu(team.memory());
  compete_in_waits(team, gpu, "1ms", {500us, 2ms}, 400, 100);
  compete_in_waits(team, gpu, "10ms", {5ms, 20ms}, 150, 20);
  compete_in_waits(team, gpu, "100ms", {50ms, 200ms}, 50, 7);
}

// There is no time for enough samples of the other peers, whose lateness is as at 100 ms.
void long_waits(Team& team) {
  const Gpu gpu(team.memory());
  EvringLink evring(team, gpu.stream());
  CudaLink cuda(team, gpu);
  team.compete("", {.blocks = 33, .steps = 1}, held_turn(team, gpu, {900ms, 1100ms}), evring,
               apart(cuda, {.blocks = 5, .steps = 1}));
}

}  // namespace

std::vector<Job> gpu_wake_jobs() {
  return {
      {"gpu/wake-spinning", Team::of(wake_spinning_host)},
      {"gpu/steady", Team::of(steady_waits)},
      {"gpu/irregular", Team::of(irregular_waits)},
      {"gpu/long-wait", Team::of(long_waits)},
  };
}

}  // namespace evring::bench
