#include "tests/system/chaos/chain/plan.hpp"

#include <random>

#include "base/error.hpp"

namespace evring::chaos::chain {
namespace {

using namespace std::chrono_literals;

class Dice {
 public:
  Dice(std::uint64_t seed, std::uint32_t round) : random_(seed << 32 | round) {}

  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }
  std::chrono::nanoseconds up_to(std::chrono::nanoseconds longest) {
    return std::chrono::nanoseconds(1 + below(longest.count()));
  }
  template <class T>
  T any_of(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }

 private:
  std::mt19937_64 random_;
};

Habits draw_habits(Dice& dice) {
  Habits habits;
  habits.wait = dice.any_of({WaitStyle::kPlain, WaitStyle::kLatest, WaitStyle::kBlocking,
                             WaitStyle::kAhead, WaitStyle::kAhead});
  habits.care =
      dice.any_of({Care::kDropsFences, Care::kDropsFences, Care::kHoldsFences, Care::kSaysChecked});
  if (dice.one_in(2)) {
    habits.synchronize = dice.any_of({Synchronize::kStreamEachStep, Synchronize::kContextEachStep});
  }
  habits.batches = dice.one_in(3);
  if (habits.wait == WaitStyle::kAhead) {
    habits.lead = 1 + dice.below(4);
    habits.is_restless = dice.one_in(3);
  }
  habits.lingers = habits.care == Care::kDropsFences && dice.one_in(2);
  return habits;
}

template <class Enum>
const char* word_for(Enum value, std::initializer_list<const char*> words) {
  return std::data(words)[static_cast<std::size_t>(value)];
}

std::string describe_habits(const Habits& habits) {
  return base::concat(
      word_for(habits.wait, {"waits plainly", "waits for the latest", "blocks", "waits ahead"}),
      habits.is_restless ? " restlessly" : "", habits.batches ? " in batches" : "",
      word_for(habits.care, {", drops fences", ", holds fences", ", says checked"}),
      habits.lingers ? " slowly" : "",
      word_for(habits.synchronize, {"", ", synchronizes streams", ", synchronizes the context"}));
}

}  // namespace

Plan Plan::draw(std::uint64_t seed, std::uint32_t round) {
  Dice dice(seed, round);
  Plan plan;
  plan.round = round;
  // The latest record may depend on a step that the source makes only once all stages have moved
  // on. To synchronize behind a wait for it would be the test's own deadlock.
  bool is_behind_latest = false;
  for (std::size_t stage = kSource + 1; stage < kStages; ++stage) {
    Habits& habits = plan.stages.at(stage) = draw_habits(dice);
    is_behind_latest = is_behind_latest || habits.wait == WaitStyle::kLatest;
    if (is_behind_latest) {
      habits.synchronize = Synchronize::kOnlyWhenStarved;
    }
  }
  plan.stages.at(kSource).batches = dice.one_in(3);
  plan.lanes = dice.one_in(5) ? kMaxLanes : 1;
  plan.lag = dice.below(kWindow);

  // The earlier the victim, the more there is to go wrong.
  plan.victim = dice.any_of<std::size_t>({0, 0, 0, 0, 0, 1, 1, 1, 2, 3});
  // A single lane goes round its ring of 32 signals.
  plan.fatal_step = 1 + dice.below(plan.lanes == 1 ? 48 : 6);
  plan.fuse = dice.up_to(plan.lanes * 40us);
  plan.last_step = plan.fatal_step + 2 * kWindow;

  if (plan.victim != kSink && dice.one_in(5)) {
    plan.stopped = plan.victim + 1 + dice.below(kSink - plan.victim);
    // Some stops outlast the second that a process is given to take charge of a failure.
    plan.stop_time = dice.up_to(1500ms);
  }
  if (dice.one_in(8)) {
    plan.restart = dice.any_of({Restart::kBeforeTheKill, Restart::kAfterTheKill});
    plan.restart_delay = dice.up_to(2ms);
    plan.downtime = dice.up_to(100ms);
  }
  if (plan.stopped || plan.restart != Restart::kNever || dice.one_in(2)) {
    plan.rest = dice.up_to(30ms);
  }
  return plan;
}

std::string Plan::describe() const {
  std::string text = base::concat(
      "round ", round, ": ", name_of(victim), " is killed in step ", fatal_step, "; lanes ", lanes,
      ", lag ", lag, stopped ? "; " + name_of(*stopped) + " is stopped" : "",
      word_for(restart, {"", "; the daemon dies first", "; the daemon dies next"}));
  for (std::size_t stage = kSource + 1; stage < kStages; ++stage) {
    text += base::concat("; ", name_of(stage), " ", describe_habits(stages.at(stage)));
  }
  return text;
}

std::string name_of(std::size_t stage) { return {static_cast<char>('A' + stage)}; }

}  // namespace evring::chaos::chain
