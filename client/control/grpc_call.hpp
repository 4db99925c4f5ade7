#pragma once

#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/interruption.hpp"
#include "base/unix_socket.hpp"

namespace evring::client {

// Makes one unary call and returns the reply's bytes. `method` is "/package.Service/Method".
// Calls are rare, so each has a connection of its own, and there is no state to share between
// threads, to repair after a restart or to forget after a fork.
//
// With an interruption, it throws kTimeout once that is wanted.
std::string grpc_call(const base::Connection& connection, std::string_view method,
                      std::string_view request, base::Deadline deadline,
                      base::Interruption* interruption = nullptr);

std::string grpc_call(const std::string& socket_path, std::string_view method,
                      std::string_view request, base::Deadline deadline);

}  // namespace evring::client
