// How a relay that an operator runs finds its peers and its events. Neither function returns.
#pragma once

#include <string>

#include "relay/relay.hpp"

namespace evring::relay {

// Looks the peers' names up again and again, since a Service's addresses change with its pods.
[[noreturn]] void keep_finding_peers(Relay& relay, const Options& options);

// Shares each event whose name starts with the prefix, as it appears.
[[noreturn]] void keep_sharing(Relay& relay, const std::string& prefix);

}  // namespace evring::relay
