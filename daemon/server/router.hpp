#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "daemon/runtime/domain_registry.hpp"
#include "shm/handle.hpp"

namespace evring::daemon {

// Finds the domains that a request may reach. Every public call passes through it.
class Router {
 public:
  // For the callers of one domain, or for the admin socket if `own` is null.
  Router(DomainRegistry& registry, DomainPtr own) : registry_(registry), own_(std::move(own)) {}

  [[nodiscard]] const DomainPtr& own() const noexcept { return own_; }

  // The domains that a request with this `domain` field covers, in the order of their names.
  [[nodiscard]] std::vector<DomainPtr> visible(const std::string& named) const {
    if (!own_) {
      return named.empty() ? registry_.all()
                           : std::vector{registry_.named(registry_.resolve(named))};
    }
    if (!named.empty() && registry_.resolve(named) != own_->environment().domain) {
      base::fail(base::Code::kPermissionDenied, "the caller's domain is ",
                 own_->environment().domain, "; \"", base::make_plain(named, 64),
                 "\" can be reached through the admin socket only");
    }
    return {own_};
  }

  // For a request that goes to one domain: a function that finds it, as answer() takes.
  template <class Request>
  [[nodiscard]] auto route(const Request* request) const {
    return [this, request] {
      if (own_ || !request->domain().empty()) {
        return visible(request->domain()).front();
      }
      if constexpr (requires { request->handle(); }) {
        if (request->event_case() == Request::kHandle) {
          return registry_.with_arena(shm::decode_text(request->handle()).arena);
        }
      }
      base::fail(base::Code::kInvalidArgument, "on the admin socket this request needs a domain");
    };
  }

 private:
  DomainRegistry& registry_;
  DomainPtr own_;
};

}  // namespace evring::daemon
