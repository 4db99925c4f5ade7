// The commands that `evring why` suggests.
#pragma once

#include <string>

#include "cli/common/processes.hpp"
#include "evring/v1/reports.pb.h"

namespace evring::cli {

// What a suggested command must repeat to reach the same daemon and domain.
struct Route {
  std::string socket;
  bool needs_domain = false;
};

// Adds the commands that end the waits, the gentlest first.
void add_remedies(v1::Explanation& explanation, const Route& route, ProcessTable& processes);

}  // namespace evring::cli
