#pragma once

#include <cstdint>
#include <memory>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "daemon/metrics/counters.hpp"
#include "daemon/runtime/domain_registry.hpp"

namespace evring::daemon {

// A gRPC server that listens nowhere: the daemon accepts connections itself and hands each to the
// server of the caller's domain. gRPC has no portable way to tell a service who is calling.
class GrpcServer {
 public:
  // For the callers of one domain, or for the admin socket if `own` is null. `counters` may be
  // null.
  GrpcServer(DomainRegistry& registry, const DomainPtr& own, Counters* counters = nullptr);
  // Answers every call with the error.
  GrpcServer(const Limits& limits, const base::Error& refusal);
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;
  // Cancels the open calls. Their domains' threads must still be running.
  ~GrpcServer();

  void serve(base::UniqueFd connection);

  // Includes the calls that no service has seen, because their request has only half arrived.
  [[nodiscard]] std::int64_t open_calls() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace evring::daemon
