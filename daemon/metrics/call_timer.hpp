#pragma once

#include "daemon/metrics/counters.hpp"

namespace grpc {
class ServerBuilder;
}

namespace evring::daemon {

// Has the server count and time each call to one of evring's own services.
void time_calls(grpc::ServerBuilder& builder, Counters& counters);

}  // namespace evring::daemon
