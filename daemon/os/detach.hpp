#pragma once

#include <string>

#include "base/fd.hpp"

namespace evring::daemon {

// Goes on in a child that nobody waits for, with no inherited descriptors, and with its output in
// `log_file`. The parent exits: with 0 once a byte is written to the result, with 1 if none comes.
base::UniqueFd detach(const std::string& log_file);

}  // namespace evring::daemon
