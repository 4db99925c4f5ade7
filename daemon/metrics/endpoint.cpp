#include "daemon/metrics/endpoint.hpp"

#include <netdb.h>
#include <prometheus/exposer.h>
#include <sys/socket.h>

#include "base/fd.hpp"
#include "daemon/metrics/gauges.hpp"
#include "daemon/os/listeners.hpp"

namespace evring::daemon {
namespace {

std::string with_port(const std::string& address, int port) {
  const bool is_ipv6 = address.find(':') != std::string::npos;
  return base::concat(is_ipv6 ? "[" + address + "]" : address, ":", port);
}

// Tries the address first, because the HTTP server does not say why it cannot listen.
void require_bindable(const std::string& address, std::uint16_t port) {
  const std::string attempt = "cannot serve metrics on " + with_port(address, port);
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found);
      error != 0) {
    base::fail(base::Code::kInvalidArgument, attempt, ": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> place(found, freeaddrinfo);
  const base::UniqueFd probe(socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!probe && errno == EAFNOSUPPORT) {
    base::fail(base::Code::kUnsupported, attempt, ": ", base::errno_text(EAFNOSUPPORT),
               "; under systemd, install the drop-in metrics.conf");
  }
  const int on = 1;
  setsockopt(base::checked(probe.get(), attempt), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  int error = 0;
  retry_for_a_second([&] {
    error = bind(probe.get(), place->ai_addr, place->ai_addrlen) == 0 ? 0 : errno;
    return error != EADDRINUSE;
  });
  if (error != 0) {
    base::fail_system(error, attempt);
  }
}

}  // namespace

MetricsEndpoint::MetricsEndpoint(const MetricsConfig& where, const DomainRegistry& registry,
                                 const Counters& counters)
    : gauges_(make_gauges(registry)) {
  const std::uint16_t port = where.port.value();
  require_bindable(where.address, port);
  exposer_ = std::make_unique<prometheus::Exposer>(
      std::vector<std::string>{"listening_ports", with_port(where.address, port), "num_threads",
                               "4", "request_timeout_ms", "2000"});
  exposer_->RegisterCollectable(gauges_);
  exposer_->RegisterCollectable(counters.collectable());
  log(Severity::kInfo,
      base::concat("metrics are at http://",
                   with_port(where.address, exposer_->GetListeningPorts().at(0)), "/metrics"));
}

// Stopping the HTTP server would add two seconds to every restart, so it is left to the exit.
MetricsEndpoint::~MetricsEndpoint() {
  exposer_->RemoveCollectable(gauges_);  // PendingCalls for a scrape that is under way.
  [[maybe_unused]] static prometheus::Exposer* volatile abandoned = exposer_.release();
}

}  // namespace evring::daemon
