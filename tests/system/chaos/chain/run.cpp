#include "tests/system/chaos/chain/run.hpp"

#include <deque>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "tests/support/shared.hpp"
#include "tests/system/chaos/chain/round.hpp"

namespace evring::chaos::chain {
namespace {

// More would only repeat what these have shown.
constexpr std::uint64_t kMaxBadRounds = 10;

void require_gpu(test::cuda::Flavor driver) {
  test::Process probe([&] { return test::cuda::load(driver) && test::cuda::device_count() > 0; });
  if (probe.wait() != 1) {
    throw NoGpu("the CUDA driver does not load, or has no GPU");
  }
}

std::string summarize(const Tally& tally) {
  std::string text = base::concat(
      tally.kills.load(), " kills in chains (", tally.kills_in_calls.load(), " inside a call, ",
      tally.stops.load(), " with a waiter stopped, ", tally.restarts.load(),
      " with the daemon restarted)\nchecked: ", tally.completions.load(), " completed records, ",
      tally.acceptances.load(), " final checks, ", tally.failed_waits.load(), " failed waits, ",
      tally.failures.load(), " failed records (", tally.records_behind_failed_waits.load(),
      " behind a failed wait), ", tally.culprits.load(), " culprits, ", tally.bystanders.load(),
      " bystander streams\nsurvivors downstream: ", tally.told.load(), " told, ",
      tally.failed_streams.load(), " with a failed stream, ", tally.ended.load(), " ended; ",
      tally.with_every_lane_failed.load(), " had ", kMaxLanes, " streams behind failed waits, ",
      tally.synchronizing.load(), " were blocked in a synchronize\nrounds with a violation:");
  for (std::size_t kind = 0; kind < kViolationNames.size(); ++kind) {
    text += base::concat(kind == 0 ? " " : ", ", tally.violations.at(kind).load(), " ",
                         kViolationNames.at(kind));
  }
  return text;
}

}  // namespace

Result run(const chaos::Options& common, const Options& options) {
  using std::chrono::seconds;
  const auto driver =
      options.is_driver_real ? test::cuda::Flavor::kReal : test::cuda::Flavor::kSimulated;
  require_gpu(driver);

  const base::Instant start = base::Clock::now();
  const auto deadline = options.seconds == 0 ? base::Deadline::never()
                                             : base::Deadline::after(seconds(options.seconds));
  const test::Shared<Tally> tally;
  const auto play_rounds = [&] {
    test::Daemon daemon({.arguments = {"--log-level", "warning"}});
    while (!deadline.passed() && tally->bad_rounds < kMaxBadRounds) {
      const auto round = static_cast<std::uint32_t>(++tally->rounds_begun);
      if (round > common.kills) {
        break;
      }
      play_round(Plan::draw(common.seed, round), driver, seconds(common.hang_seconds), daemon,
                 *tally);
    }
    return 0;
  };
  std::deque<test::Process> runners;
  for (std::uint32_t i = 0; i < options.parallel; ++i) {
    runners.emplace_back(play_rounds);
  }
  bool passed = true;
  for (test::Process& runner : runners) {
    passed = runner.wait(std::chrono::years(1)) == 0 && passed;
  }
  return {passed && tally->bad_rounds == 0,
          base::concat("seed ", common.seed, ", ", (base::Clock::now() - start) / seconds(1),
                       " s: ", summarize(*tally))};
}

}  // namespace evring::chaos::chain
