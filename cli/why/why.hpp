// `evring why`: explains who waits for whom, and how to free them.
#pragma once

#include "cli/common/arguments.hpp"

namespace evring::cli {

ExitCode why(const Arguments& arguments);

}  // namespace evring::cli
