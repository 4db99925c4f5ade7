// gRPC's settings for a whole process. Each is for before its first use of gRPC.
#pragma once

namespace evring::relay {

// Newer releases write to standard error about every connection that ends. Call it once.
void silence_grpc_log();

// gRPC would write a line for each stranger that knocks. This keeps only what it says of
// certificates, and passes that to warn(). It also has gRPC do its work on the relay's own threads.
void tune_grpc_for_relay();

}  // namespace evring::relay
