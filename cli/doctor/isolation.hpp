// Keeps a check that crashes or hangs from taking the doctor with it.
#pragma once

#include <functional>
#include <string>

#include "cli/doctor/checks.hpp"

namespace evring::cli {

// Runs a probe in a forked child, since a broken driver may crash or never return. Either is
// reported as a failure of `subject`, with `advice`. The probe must not use gRPC.
void run_isolated(const std::string& subject, const std::string& advice, const CheckSink& report,
                  const std::function<void(const CheckSink&)>& probe);

}  // namespace evring::cli
