#pragma once

#include "tests/system/chaos/chain/history.hpp"
#include "tests/system/chaos/chain/plan.hpp"

namespace evring::chaos::chain {

// Makes this process the one that stands beside the chain. It keeps recording on an unrelated
// event, has a stream wait for the same event as the stopped stage, and when the round is over
// notes what evring says of every record. A CUDA driver must be loaded.
void run_witness(const Plan& plan, History& history);

}  // namespace evring::chaos::chain
