// `evring trace`: writes the records and waits of a domain to a file for Perfetto.
#pragma once

#include "cli/common/arguments.hpp"

namespace evring::cli {

ExitCode trace(const Arguments& arguments);

}  // namespace evring::cli
