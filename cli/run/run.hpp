#pragma once

#include "cli/arguments.hpp"

namespace evring::cli {

// Runs a command as one record of an event: pending meanwhile, completed if the command succeeds.
ExitCode run_as_record(const Arguments& arguments);

}  // namespace evring::cli
