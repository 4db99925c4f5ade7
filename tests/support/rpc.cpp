#include "tests/support/rpc.hpp"

#include <stdexcept>

#include "base/clock.hpp"
#include "client/control/grpc_call.hpp"

namespace evring::test {

void call(const std::string& socket, std::string_view method,
          const google::protobuf::MessageLite& request, google::protobuf::MessageLite& response) {
  const std::string path = base::concat("/evring.v1.EventService/", method);
  const std::string reply = client::grpc_call(socket, path, request.SerializeAsString(),
                                              base::Deadline::after(kHangGuard));
  if (!response.ParseFromString(reply)) {
    throw std::runtime_error("cannot parse the reply to " + path);
  }
}

v1::DomainStatus domain_status(const Daemon& daemon) {
  const auto status = call<v1::Status>(daemon.socket(), "GetStatus", v1::GetStatusRequest());
  return status.domains().empty() ? v1::DomainStatus() : status.domains(0);
}

}  // namespace evring::test
