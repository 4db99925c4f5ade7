#pragma once

#include <chrono>

#include "tests/support/cuda_driver.hpp"
#include "tests/support/daemon.hpp"
#include "tests/system/chaos/chain/plan.hpp"
#include "tests/system/chaos/chain/tally.hpp"

namespace evring::chaos::chain {

// Starts a chain, disturbs it as planned, and has the oracle judge it. Prints any violation.
// Whatever does not happen within `patience` is a hang.
void play_round(const Plan& plan, test::cuda::Flavor driver, std::chrono::seconds patience,
                test::Daemon& daemon, Tally& tally);

}  // namespace evring::chaos::chain
