// Calls to EventService through the library's own gRPC client, which is safe around fork().
#pragma once

#include <evring/v1/event_service.pb.h>

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "tests/support/daemon.hpp"

namespace evring::test {

// `method` is a unary one, such as "GetEvent". Throws base::Error.
void call(const std::string& socket, std::string_view method,
          const google::protobuf::MessageLite& request, google::protobuf::MessageLite& response);

template <class Response>
Response call(const std::string& socket, std::string_view method,
              const google::protobuf::MessageLite& request) {
  Response response;
  call(socket, method, request, response);
  return response;
}

// The caller's own domain. All zeros if the daemon does not have it yet.
v1::DomainStatus domain_status(const Daemon& daemon);

}  // namespace evring::test
