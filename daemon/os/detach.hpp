#pragma once

#include <string>

#include "base/fd.hpp"

namespace evring::daemon {

// Puts the daemon in the background: it forks, and returns only in the child, which has no
// inherited descriptors and logs to `log_file`. The result is a pipe to the parent, which exits
// with 0 once a byte is written to it, and with 1 if it is closed first.
base::UniqueFd detach(const std::string& log_file);

}  // namespace evring::daemon
