// The descriptor socket: see DescriptorRequest in client_service.proto.
#pragma once

#include <sys/types.h>

#include "base/error.hpp"
#include "daemon/runtime/domain.hpp"

namespace evring::daemon {

// What the daemon knows about one connection to the descriptor socket.
struct DescriptorSession {
  pid_t peer = 0;
  // Descriptors in flight count against the daemon's limits, so a connection may fetch only one.
  bool has_fetched = false;
};

// Answers one request, if one has come. Returns false once the connection is of no more use.
bool serve_descriptor_request(int socket, DescriptorSession& session, Domain& domain);

void refuse_descriptor_request(int socket, const base::Error& error) noexcept;

}  // namespace evring::daemon
