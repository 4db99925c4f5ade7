#pragma once

#include <memory>

#include "daemon/config/config.hpp"
#include "daemon/metrics/counters.hpp"
#include "daemon/runtime/domain_registry.hpp"

namespace prometheus {
class Exposer;
}

namespace evring::daemon {

// Serves /metrics over HTTP, on threads of its own. A process has one at most.
class MetricsEndpoint {
 public:
  // `where` has a port. Throws if it cannot listen there, and says why.
  MetricsEndpoint(const MetricsConfig& where, const DomainRegistry& registry,
                  const Counters& counters);
  ~MetricsEndpoint();

 private:
  std::shared_ptr<prometheus::Collectable> gauges_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace evring::daemon
