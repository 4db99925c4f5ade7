#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tests/system/chaos/chain/history.hpp"
#include "tests/system/chaos/chain/plan.hpp"
#include "tests/system/chaos/chain/tally.hpp"

namespace evring::chaos::chain {

// What the supervisor saw of a stage's process.
struct Ending {
  std::optional<int> exit_status;  // None if it lived to the end of the round.
  std::string standard_error;
};

// Holds what evring has said in a round that is over against what the kernels found in memory.
// Returns the violations, and counts what it has checked.
std::vector<Finding> judge(const Plan& plan, const History& history,
                           const std::array<Ending, kStages>& endings, Tally& tally);

}  // namespace evring::chaos::chain
