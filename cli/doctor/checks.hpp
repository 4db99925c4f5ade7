// The result of one of the doctor's checks.
#pragma once

#include <functional>
#include <string>

#include "evring/v1/reports.pb.h"

namespace evring::cli {

using Check = v1::Checkup::Check;

// Takes each check's result as soon as there is one.
using CheckSink = std::function<void(const Check&)>;

inline Check make_check(const std::string& subject, Check::Outcome outcome,
                        const std::string& finding, const std::string& advice = "") {
  Check check;
  check.set_subject(subject);
  check.set_outcome(outcome);
  check.set_finding(finding);
  check.set_advice(advice);
  return check;
}

}  // namespace evring::cli
