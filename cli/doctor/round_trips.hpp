// Real records and waits through libevring, each kind in a process of its own.
#pragma once

#include "cli/doctor/checks.hpp"

namespace evring::cli {

// Returns whether it worked.
bool check_host(const CheckSink& report);

// Each vendor's driver and, if there is a daemon that works, each of its devices.
void check_gpus(bool has_daemon, const CheckSink& report);

}  // namespace evring::cli
