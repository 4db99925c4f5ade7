// `evring run`: makes a command a stage that other programs can wait for.
#pragma once

#include "cli/common/arguments.hpp"

namespace evring::cli {

// Runs a command as one record of an event: pending meanwhile, completed if the command succeeds.
ExitCode run_as_record(const Arguments& arguments);

}  // namespace evring::cli
