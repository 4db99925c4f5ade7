#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/config/config.hpp"
#include "daemon/os/interruptible_close.hpp"
#include "daemon/runtime/domain_registry.hpp"
#include "daemon/server/descriptor_service.hpp"
#include "daemon/server/grpc_server.hpp"

namespace evring::daemon {

// Which of the daemon's sockets a connection came to.
enum class SocketKind : std::uint8_t { kGrpc, kDescriptors, kAdmin };

// Sends each accepted connection to its caller's domain, counts it there, and refuses the excess.
// Used by the main thread alone.
class Connections {
 public:
  // It adds the connections to `epoll`, with their descriptors as the data. `counters` may be null.
  Connections(const Config& config, DomainRegistry& registry, Counters* counters, int epoll);
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections();

  void admit(SocketKind kind, ClientSocket connection);
  void on_ready(int fd);
  // Cuts off floods, and closes the connections that are due. Returns when to call again.
  Instant maintain(Instant now);

  [[nodiscard]] bool empty() const noexcept { return peers_.empty(); }
  // Each keeps a connection to the descriptor socket. Those to gRPC are closed late.
  [[nodiscard]] bool has_clients() const noexcept {
    return std::ranges::any_of(destinations_, [](const auto& each) {
      return each.second.connections > each.second.grpc_connections;
    });
  }

 private:
  // Where connections go: one domain, or the admin socket's server.
  struct Destination {
    DomainPtr domain;
    std::unique_ptr<GrpcServer> grpc;
    std::uint32_t connections = 0;
    std::uint32_t grpc_connections = 0;
  };
  struct Peer;
  struct Refused {
    ClientSocket fd;
    Instant until;
  };

  Destination& admin();
  Destination& destination_for(const std::string& domain);
  void evict_an_idle_domain();
  void refuse(SocketKind kind, ClientSocket connection, const base::Error& error);
  void count(Counters::Refusal refusal);
  void close_refused();
  void drop_if_drained(int fd);
  bool cut_off_if_flooding(const Destination& destination);

  const Config& config_;
  DomainRegistry& registry_;
  Counters* counters_;
  int epoll_;
  std::uint32_t connections_per_domain_;
  ThrottledLog log_{""};
  std::map<std::string, Destination> destinations_;
  Destination admin_;                           // It has no domain.
  std::map<std::string, GrpcServer> refusals_;  // By message.
  std::map<int, std::shared_ptr<Peer>> peers_;
  Instant next_maintenance_;
  std::vector<int> draining_;
  std::deque<Refused> refused_;
};

}  // namespace evring::daemon
