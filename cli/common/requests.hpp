// Turns a command's arguments into a connection and requests, and prints the replies.
#pragma once

#include <cstddef>
#include <limits>
#include <string>

#include "cli/common/arguments.hpp"
#include "cli/common/connection.hpp"
#include "cli/common/output.hpp"

namespace evring::cli {

// The admin socket beside the one that the library would use, if this user may open it.
std::optional<std::string> admin_socket();

// --socket; else the admin socket for --all, --domain and --user; else the library's.
std::string socket_of(const Arguments& arguments);

inline Connection connect(const Arguments& arguments) { return Connection(socket_of(arguments)); }

// For a command that goes on to use libevring: has it use --socket. Throws if there is too little
// address space for both an arena and gRPC, which hangs when it cannot start a thread.
void prepare_library(const Arguments& arguments);

// This process, as others are to see it when it waits or breaks an event.
v1::Process own_process();

// Fills in each field of the request that has a counterpart among the arguments.
template <class Request>
Request make_request(const Arguments& arguments) {
  Request request;
  request.set_domain(arguments.domain);
  if constexpr (requires { request.handle(); }) {
    if (!arguments.handle.empty()) {
      request.set_handle(arguments.handle);
    } else if (!arguments.name.empty()) {
      request.set_name(arguments.name);
    }
  }
  if constexpr (requires { request.sequence(); }) {
    request.set_sequence(arguments.sequence);
  }
  if constexpr (requires { request.name_prefix(); }) {
    request.set_name_prefix(arguments.prefix);
  }
  if constexpr (requires { request.force(); }) {
    request.set_force(arguments.force);
  }
  if constexpr (requires { request.culprit(); }) {
    request.set_reason(arguments.reason);
    *request.mutable_culprit() = own_process();
  }
  return request;
}

// Follows a list's pages. The reply has a token only if the list goes on beyond `max_pages`.
template <class Request>
auto read_list(Connection& daemon, const Arguments& arguments,
               std::size_t max_pages = std::numeric_limits<std::size_t>::max()) {
  auto request = make_request<Request>(arguments);
  request.set_page_size(1000);
  auto all = daemon.call(request);
  while (!all.next_page_token().empty() && --max_pages != 0) {
    request.set_page_token(all.next_page_token());
    all.clear_next_page_token();
    all.MergeFrom(daemon.call(request));
  }
  return all;
}

template <class Reply>
ExitCode print(const Arguments& arguments, const Reply& reply) {
  write_out(arguments.json ? to_json(reply) : to_text(reply));
  return ExitCode::kSuccess;
}

}  // namespace evring::cli
