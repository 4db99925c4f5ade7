#pragma once

namespace evring::relay {

// gRPC would write a line for each stranger that knocks. This keeps only what it says of
// certificates, and passes that to warn().
void filter_grpc_log();

}  // namespace evring::relay
