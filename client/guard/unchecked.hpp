// What becomes of a process that has left a failed stream wait unchecked. It is the one case in
// which the library prints, or ends the process: the program would otherwise publish wrong results.
#pragma once

#include "client/guard/failed_waits.hpp"

namespace evring::client {

// Fails the context as a device-side assert does, or else ends the process.
void fail_context_or_exit(const FailedWaits::Unchecked& unchecked) noexcept;

void report_unchecked_at_exit(const FailedWaits::Unchecked& unchecked) noexcept;

// In the place of an exit with status 0.
[[noreturn]] void exit_as_failure() noexcept;

}  // namespace evring::client
