// Finds processes that wait for each other.
#pragma once

#include <vector>

#include "cli/common/waits.hpp"
#include "evring/v1/reports.pb.h"

namespace evring::cli {

// Draws an edge from each waiter to each process that may owe its record, and returns the strongly
// connected components of two processes or more. A process that waits for its own record is no
// cycle: that is how it learns that its GPU is done.
std::vector<v1::Explanation::Cycle> find_cycles(const WaitList& waits);

}  // namespace evring::cli
