// What a run has checked and found, shared by the processes that run its rounds.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

namespace evring::chaos::chain {

enum class Violation : std::uint8_t {
  kHang,
  kFalseSuccess,   // A record completed, or the sink accepted a step, over unwritten data.
  kUncheckedWork,  // Work ran behind a failed wait that nobody had taken charge of.
  kWrongCulprit,
  kFalseFailure,  // A record, stream or process failed that should have been unharmed.
};

inline constexpr std::array kViolationNames = {"hang", "false success", "unchecked work",
                                               "wrong culprit", "false failure"};

struct Finding {
  Violation violation;
  std::string what;
};

struct Tally {
  using Count = std::atomic<std::uint64_t>;

  Count rounds_begun;
  Count bad_rounds;

  Count kills;
  Count kills_in_calls;
  Count stops;
  Count restarts;

  Count completions;
  Count failures;  // Of records that had been made.
  Count acceptances;
  Count failed_waits;
  Count records_behind_failed_waits;
  Count culprits;
  Count bystanders;

  // Of survivors after the victim.
  Count with_every_lane_failed;
  Count synchronizing;
  Count told;
  Count failed_streams;
  Count ended;

  // How many rounds had each.
  std::array<Count, kViolationNames.size()> violations;
};

}  // namespace evring::chaos::chain
