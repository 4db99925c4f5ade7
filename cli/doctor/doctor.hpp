// `evring doctor`: checks the daemon and each GPU, and says what to fix.
#pragma once

#include "cli/common/arguments.hpp"

namespace evring::cli {

// Fails if a check does. If it has to start a daemon, it stops that again.
ExitCode doctor(const Arguments& arguments);

}  // namespace evring::cli
