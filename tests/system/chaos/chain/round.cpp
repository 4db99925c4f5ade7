#include "tests/system/chaos/chain/round.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <iostream>
#include <thread>

#include "base/error.hpp"
#include "tests/system/chaos/chain/oracle.hpp"
#include "tests/system/chaos/chain/stage.hpp"
#include "tests/system/chaos/chain/witness.hpp"

namespace evring::chaos::chain {
namespace {

// The exit status of a process that has met an error which no failure of the chain explains.
constexpr int kSurprised = 3;

// A process of the round, with its standard error kept.
struct Player {
  Player(test::cuda::Flavor driver, const std::function<void()>& body)
      : process([&] {
          dup2(standard_error.fd(), STDERR_FILENO);
          try {
            if (!test::cuda::load(driver)) {
              throw std::runtime_error("cannot load the CUDA driver");
            }
            body();
            return 0;
          } catch (const std::exception& error) {
            std::cerr << "unexpected: " << error.what() << '\n';
            return kSurprised;
          }
        }) {}

  test::Transcript standard_error;
  test::Process process;
};

class Round {
 public:
  Round(const Plan& plan, test::cuda::Flavor driver, std::chrono::seconds patience,
        test::Daemon& daemon, Tally& tally)
      : plan_(plan), patience_(patience), daemon_(daemon), tally_(tally), witness_(driver, [&] {
          run_witness(plan_, *history_);
        }) {
    for (std::size_t stage = kSource; stage < kStages; ++stage) {
      stages_.emplace_back(driver, [&] { run_stage(plan_, history_, stage); });
      history_->stages.at(stage).pid = stages_.back().process.pid();
    }
  }

  void play() {
    if (start() && kill_victim() && resume_stopped() && settle()) {
      findings_ = judge(plan_, *history_, endings(), tally_);
    }
    if (!findings_.empty()) {
      report();
    }
  }

 private:
  bool start() {
    history_->may_victim_go_on = plan_.rest == std::chrono::nanoseconds::zero();
    const bool is_ready = await("the stages to get ready", [&] {
      return std::ranges::all_of(history_->stages,
                                 [](const Conduct& stage) { return stage.is_ready.load(); });
    });
    history_->has_started = true;
    return is_ready;
  }

  bool kill_victim() {
    if (!await("the victim's fatal step", [&] { return history_->is_victim_due.load(); })) {
      return false;
    }
    std::this_thread::sleep_for(plan_.rest);
    for (Conduct& stage : history_->stages) {
      stage.was_synchronizing_at_kill = stage.is_synchronizing;
    }
    if (plan_.stopped) {
      stages_.at(*plan_.stopped).process.suspend();
      ++tally_.stops;
    }
    if (plan_.restart == Restart::kBeforeTheKill) {
      daemon_.kill();
    }
    history_->may_victim_go_on = true;
    if (plan_.restart != Restart::kNever) {
      std::this_thread::sleep_for(plan_.restart_delay);
      daemon_.kill();
      std::this_thread::sleep_for(plan_.downtime);
      daemon_.start();
      ++tally_.restarts;
    }
    if (!await("the victim's death", [&] { return !stages_.at(plan_.victim).process.running(); })) {
      return false;
    }
    ++tally_.kills;
    tally_.kills_in_calls += history_->stages.at(plan_.victim).is_in_call ? 1 : 0;
    return true;
  }

  bool resume_stopped() {
    if (!plan_.stopped) {
      return true;
    }
    if (!await("the release of another waiter of the stopped stage's event",
               [&] { return history_->is_witness_released.load(); })) {
      return false;
    }
    std::this_thread::sleep_for(plan_.stop_time);
    stages_.at(*plan_.stopped).process.resume();
    return true;
  }

  bool settle() {
    for (std::size_t stage = kSource; stage < kStages; ++stage) {
      if (!await(name_of(stage) + "'s streams to finish or fail", [&] {
            return history_->stages.at(stage).is_settled || !stages_.at(stage).process.running();
          })) {
        return false;
      }
    }
    history_->is_over = true;
    if (!await("every event after the victim to break",
               [&] { return !witness_.process.running(); })) {
      return false;
    }
    if (witness_.process.wait() != 0) {
      findings_.push_back({Violation::kFalseFailure, "the witness has met an error"});
    }
    return findings_.empty();
  }

  // Meanwhile it tells each stage when the one before it has ended, as a closed pipe would.
  bool await(const std::string& what, const std::function<bool()>& has_happened) {
    const auto look = [&] {
      for (std::size_t stage = kSource; stage < kStages; ++stage) {
        if (!stages_.at(stage).process.running()) {
          history_->stages.at(stage).has_left = true;
        }
      }
      return has_happened();
    };
    if (!test::eventually(look, patience_)) {
      findings_.push_back({Violation::kHang, "waited in vain for " + what});
    }
    return findings_.empty();
  }

  std::array<Ending, kStages> endings() {
    std::array<Ending, kStages> endings;
    for (std::size_t stage = kSource; stage < kStages; ++stage) {
      auto& [standard_error, process] = stages_.at(stage);
      endings.at(stage) = {process.running() ? std::nullopt : std::optional(process.wait()),
                           standard_error.text()};
    }
    return endings;
  }

  // Prints the first finding of each kind, and where each stage had got to.
  void report() {
    std::string text = plan_.describe() + "\n";
    for (std::size_t kind = 0; kind < kViolationNames.size(); ++kind) {
      const auto first =
          std::ranges::find(findings_, static_cast<Violation>(kind), &Finding::violation);
      if (first != findings_.end()) {
        ++tally_.violations.at(kind);
        text += base::concat("  ", kViolationNames.at(kind), ": ", first->what, "\n");
      }
    }
    for (std::size_t stage = kSource; stage < kStages; ++stage) {
      const Conduct& conduct = history_->stages.at(stage);
      text += base::concat("  ", name_of(stage), " is pid ", conduct.pid, ", enqueued step ",
                           conduct.enqueued.load(), conduct.told ? ", was told" : "",
                           conduct.has_failed_stream ? ", has a failed stream" : "",
                           conduct.is_in_call ? ", is in a call" : "",
                           conduct.is_synchronizing ? ", is synchronizing" : "",
                           stages_.at(stage).process.running() ? "\n" : ", has ended\n",
                           stages_.at(stage).standard_error.text());
    }
    std::cerr << text + witness_.standard_error.text();
    ++tally_.bad_rounds;
  }

  const Plan& plan_;
  std::chrono::seconds patience_;
  test::Daemon& daemon_;
  Tally& tally_;
  test::Shared<History> history_;
  Player witness_;
  std::deque<Player> stages_;
  std::vector<Finding> findings_;
};

}  // namespace

void play_round(const Plan& plan, test::cuda::Flavor driver, std::chrono::seconds patience,
                test::Daemon& daemon, Tally& tally) {
  Round(plan, driver, patience, daemon, tally).play();
}

}  // namespace evring::chaos::chain
