// The doctor's checks of the daemon.
#pragma once

#include <cstdint>

#include "cli/common/arguments.hpp"
#include "cli/doctor/checks.hpp"

namespace evring::cli {

enum class DaemonHealth : std::uint8_t {
  kServing,
  kOnDemand,  // None runs, and a program would start an embedded one.
  kUnusable,  // Programs cannot use it, so no round trip is tried.
};

// The socket, the daemon behind it, their versions and the limits. It starts no daemon.
DaemonHealth check_daemon(const Arguments& arguments, const CheckSink& report);

}  // namespace evring::cli
