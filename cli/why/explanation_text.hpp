// What `evring why` prints for people.
#pragma once

#include <string>

#include "evring/v1/reports.pb.h"

namespace evring::cli {

// A paragraph for each set of similar waits, each client with unshown waits, each cycle and each
// remedy, and one for the clients that lazy loading may have blocked.
std::string to_text(const v1::Explanation& explanation, bool shows_domains);

}  // namespace evring::cli
