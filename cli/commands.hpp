#pragma once

#include <span>

#include "cli/arguments.hpp"

namespace evring::cli {

// In the order of --help.
std::span<const Command> commands();

}  // namespace evring::cli
