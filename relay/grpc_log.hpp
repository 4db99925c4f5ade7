#pragma once

namespace evring::relay {

// Newer releases of gRPC write to standard error about every connection that ends. Call it once.
void silence_grpc_log();

// gRPC would write a line for each stranger that knocks. This keeps only what it says of
// certificates, and passes that to warn().
void filter_grpc_log();

}  // namespace evring::relay
