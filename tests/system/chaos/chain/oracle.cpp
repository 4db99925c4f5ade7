#include "tests/system/chaos/chain/oracle.hpp"

#include <algorithm>
#include <span>

#include "base/error.hpp"

namespace evring::chaos::chain {
namespace {

using base::concat;

// How libevring ends a process whose stream it cannot fail.
constexpr int kEndedByGuard = 1;

bool has_run(const test::Payload& input) { return input.matches + input.mismatches != 0; }

bool has_failed_wait(const Link& link, Step step) {
  const Step awaited = link.awaited.at(step);
  return awaited != 0 && link.outcomes.at(awaited) == Outcome::kFailed;
}

// The receiver's first step with a failed wait, or one that is never reached.
Step first_failed_wait(const Link& link) {
  Step step = 1;
  while (step < kMaxSteps && !has_failed_wait(link, step)) {
    ++step;
  }
  return step;
}

bool has_failed_wait(const Link& link) { return first_failed_wait(link) != kMaxSteps; }

class Oracle {
 public:
  Oracle(const Plan& plan, const History& history, const std::array<Ending, kStages>& endings,
         Tally& tally)
      : plan_(plan), history_(history), endings_(endings), tally_(tally) {}

  std::vector<Finding> judge() && {
    for (std::size_t stage = kSource; stage < kStages; ++stage) {
      for (std::size_t lane = 0; lane < plan_.lanes; ++lane) {
        if (stage != kSource) {
          judge_work(stage, lane);
        }
        if (stage != kSink) {
          judge_records(stage, lane);
          judge_culprit(stage, lane);
        }
      }
      if (stage != plan_.victim) {
        judge_survivor(stage);
      }
    }
    return std::move(findings_);
  }

 private:
  [[nodiscard]] std::span<const Link> outputs(std::size_t stage) const {
    return stage == kSink ? std::span<const Link>()
                          : std::span(history_.links.at(stage)).first(plan_.lanes);
  }
  [[nodiscard]] std::span<const Link> inputs(std::size_t stage) const {
    return stage == kSource ? std::span<const Link>() : outputs(stage - 1);
  }

  // Whether the stage's check, and that of every stage before it, found the step's payload.
  [[nodiscard]] bool had_sound_input(std::size_t stage, std::size_t lane, Step step) const {
    for (; stage != kSource; --stage) {
      if (inputs(stage)[lane].payloads.at(step).matches == 0) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool has_lost_streams(std::size_t stage) const {
    return history_.stages.at(stage).has_failed_stream || endings_.at(stage).exit_status;
  }

  // A context fails as a whole, so one lane's unchecked failure may cut the others short.
  [[nodiscard]] bool may_be_cut_short(std::size_t stage) const {
    return plan_.lanes > 1 && has_lost_streams(stage);
  }

  void judge_work(std::size_t stage, std::size_t lane) {
    const Link& input = inputs(stage)[lane];
    const Step last_untold = history_.stages.at(stage).told ? input.checked_untold : kMaxSteps;
    for (Step step = 1; step <= kMaxSteps; ++step) {
      tally_.failed_waits += has_failed_wait(input, step) ? 1 : 0;
      tally_.acceptances += step <= input.accepted ? 1 : 0;
      if (had_sound_input(stage, lane, step)) {
        continue;
      }
      if (step <= input.accepted) {
        find(Violation::kFalseSuccess, stage, lane, "accepted step ", step, " over unwritten data");
      }
      if (plan_.stages.at(stage).care == Care::kDropsFences && step <= last_untold &&
          has_run(input.payloads.at(step))) {
        find(Violation::kUncheckedWork, stage, lane, "ran step ", step, " over unwritten data");
      }
    }
  }

  void judge_records(std::size_t stage, std::size_t lane) {
    const Link& output = outputs(stage)[lane];
    const Step first_doomed = stage == kSource ? kMaxSteps : first_failed_wait(inputs(stage)[lane]);
    for (Step step = 1; step <= kMaxSteps; ++step) {
      const test::Payload& payload = output.payloads.at(step);
      if (output.outcomes.at(step) == Outcome::kCompleted) {
        ++tally_.completions;
        if (!payload.holds(step) || payload.mismatches != 0 ||
            !had_sound_input(stage, lane, step)) {
          find(Violation::kFalseSuccess, stage, lane, "record ", step,
               " completed over unwritten data");
        }
      } else if (step <= output.recorded) {
        ++tally_.failures;
        if (step >= first_doomed) {
          ++tally_.records_behind_failed_waits;
        } else if (stage != plan_.victim && !may_be_cut_short(stage)) {
          find(Violation::kFalseFailure, stage, lane, "record ", step,
               " did not complete, with no failed wait before it");
        }
      }
    }
  }

  // A stage that gives up its event, or ends, is a second failure. It is the culprit only if it
  // has left no record behind a failed wait, which would have broken the event first.
  void judge_culprit(std::size_t stage, std::size_t lane) {
    const Link& output = outputs(stage)[lane];
    const pid_t self = history_.stages.at(stage).pid;
    bool is_right = !output.blame;
    if (stage == plan_.victim) {
      is_right = output.blame == first_blame();
    } else if (stage > plan_.victim) {
      const Link& input = inputs(stage)[lane];
      const bool passes_on = output.recorded >= first_failed_wait(input) &&
                             output.outcomes.at(output.recorded) == Outcome::kFailed &&
                             (input.blame == first_blame() || !may_be_cut_short(stage));
      is_right = output.blame == input.blame || (!passes_on && output.blame.culprit == self);
    }
    tally_.culprits += output.blame ? 1 : 0;
    if (!is_right) {
      find(stage < plan_.victim ? Violation::kFalseFailure : Violation::kWrongCulprit, stage, lane,
           "its event broke with ", describe(output.blame));
    }
  }

  void judge_survivor(std::size_t stage) {
    const Conduct& conduct = history_.stages.at(stage);
    const Ending& ending = endings_.at(stage);
    const auto lanes_failed = static_cast<std::size_t>(std::ranges::count_if(
        inputs(stage), [](const Link& input) { return has_failed_wait(input); }));
    if (stage > plan_.victim) {
      tally_.with_every_lane_failed += lanes_failed == kMaxLanes ? 1 : 0;
      tally_.synchronizing += lanes_failed != 0 && conduct.was_synchronizing_at_kill ? 1 : 0;
    }

    const auto is_as_told = [&](const Link& link) { return link.blame == conduct.told; };
    if (conduct.told && std::ranges::none_of(inputs(stage), is_as_told) &&
        !(conduct.told.culprit == conduct.pid && has_lost_streams(stage))) {
      find(Violation::kWrongCulprit, stage, {}, "was told of ", describe(conduct.told));
    }

    if (!has_lost_streams(stage)) {
      ++tally_.bystanders;
      tally_.told += conduct.told ? 1 : 0;
      if (stage > plan_.victim && !conduct.told) {
        find(Violation::kFalseSuccess, stage, {}, "never learnt of the failure");
      }
      return;
    }
    ++(ending.exit_status ? tally_.ended : tally_.failed_streams);
    const auto is_named = [&](const Link& input) {
      return ending.standard_error.find(concat("pid ", input.blame.culprit)) != std::string::npos;
    };
    if (ending.exit_status.value_or(kEndedByGuard) != kEndedByGuard) {
      find(Violation::kFalseFailure, stage, {}, "ended with ", ending.exit_status.value_or(0));
    } else if (lanes_failed == 0 || plan_.stages.at(stage).care != Care::kDropsFences) {
      find(Violation::kFalseFailure, stage, {}, "lost its streams with no unchecked failure");
    } else if (std::ranges::none_of(inputs(stage), is_named)) {
      find(Violation::kWrongCulprit, stage, {}, "lost its streams, and printed no culprit");
    }
  }

  [[nodiscard]] Blame first_blame() const {
    return {EVRING_PRODUCER_LOST, history_.stages.at(plan_.victim).pid};
  }

  [[nodiscard]] std::string describe(const Blame& blame) const {
    const auto* stage = std::ranges::find(history_.stages, blame.culprit, &Conduct::pid);
    return concat(evring_status_name(blame.status), ", culprit ",
                  stage == history_.stages.end() ? concat("pid ", blame.culprit)
                                                 : name_of(stage - history_.stages.data()));
  }

  void find(Violation violation, std::size_t stage, std::optional<std::size_t> lane,
            const auto&... what) {
    findings_.push_back(
        {violation, concat(name_of(stage), lane ? concat(", lane ", *lane) : "", ": ", what...)});
  }

  const Plan& plan_;
  const History& history_;
  const std::array<Ending, kStages>& endings_;
  Tally& tally_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> judge(const Plan& plan, const History& history,
                           const std::array<Ending, kStages>& endings, Tally& tally) {
  return Oracle(plan, history, endings, tally).judge();
}

}  // namespace evring::chaos::chain
