#pragma once

#include <memory>

#include "daemon/runtime/domain_registry.hpp"

namespace prometheus {
class Collectable;
}

namespace evring::daemon {

// The series that are read when somebody asks: the daemon's own, and those of each domain.
std::shared_ptr<prometheus::Collectable> make_gauges(const DomainRegistry& registry);

}  // namespace evring::daemon
