// The table of commands. Short ones are written in commands.cpp, and the others have a folder each.
#pragma once

#include <span>

#include "cli/common/arguments.hpp"

namespace evring::cli {

// In the order of --help.
std::span<const Command> commands();

}  // namespace evring::cli
