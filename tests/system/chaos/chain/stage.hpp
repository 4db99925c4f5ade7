#pragma once

#include <cstddef>

#include "tests/support/shared.hpp"
#include "tests/system/chaos/chain/history.hpp"
#include "tests/system/chaos/chain/plan.hpp"

namespace evring::chaos::chain {

// Makes this process one stage of the chain until it is killed. A CUDA driver must be loaded.
// Throws if evring does what no failure of the chain could excuse.
[[noreturn]] void run_stage(const Plan& plan, const test::Shared<History>& history,
                            std::size_t index);

}  // namespace evring::chaos::chain
