// The gRPC services. Each method hands its call to a domain's thread (see rpc.hpp).
#pragma once

#include <memory>

#include "daemon/runtime/domain_registry.hpp"

namespace grpc {
class Service;
}

namespace evring::daemon {

// evring.v1.EventService for the callers of one domain, or for the admin socket if `own` is null.
std::unique_ptr<grpc::Service> make_event_service(DomainRegistry& registry, DomainPtr own);

// evring.v1.TraceService, likewise.
std::unique_ptr<grpc::Service> make_trace_service(DomainRegistry& registry, DomainPtr own);

// evring.internal.v1.ClientService
std::unique_ptr<grpc::Service> make_client_service(DomainPtr own);

}  // namespace evring::daemon
