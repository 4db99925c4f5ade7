// `evring top`: shows waits, clients and events live.
#pragma once

#include "cli/common/arguments.hpp"

namespace evring::cli {

// A view that updates itself. Where the output is no terminal, it prints one picture and ends.
ExitCode top(const Arguments& arguments);

}  // namespace evring::cli
