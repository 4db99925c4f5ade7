#include "daemon/server/connections.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "base/unix_socket.hpp"

namespace evring::daemon {
namespace {

using base::checked;
using base::Code;

// A refused caller stays connected just long enough to read why.
constexpr auto kRefusalTime = std::chrono::seconds(1);
// Nothing announces a call that has half arrived, or that a client has read its descriptor.
constexpr auto kMaintenancePeriod = std::chrono::milliseconds(100);
constexpr std::size_t kMaxRefused = 64;
constexpr std::int64_t kSpareCalls = 1024;

std::vector<gid_t> groups_of(int socket, gid_t primary) {
  socklen_t bytes = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);  // Fails, and gives the size.
  std::vector<gid_t> groups(bytes / sizeof(gid_t));
  if (!groups.empty()) {
    checked(getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes),
            "read the peer's groups");
  }
  groups.push_back(primary);
  return groups;
}

base::UniqueFd duplicate(int fd) {
  return base::UniqueFd(checked(fcntl(fd, F_DUPFD_CLOEXEC, 0), "duplicate a connection"));
}

int arm(int epoll, int operation, int fd, std::uint32_t events) noexcept {
  epoll_event event{.events = events | EPOLLRDHUP | EPOLLONESHOT, .data = {.fd = fd}};
  return epoll_ctl(epoll, operation, fd, &event);
}

}  // namespace

// gRPC does not say when it has closed a connection, so a duplicate is watched for the hang-up.
struct Connections::Peer {
  ClientSocket fd;
  Destination* destination;
  bool is_grpc;
  DescriptorSession session;
  // Whether the next readiness means a request, not the end. The domain's thread clears it.
  std::atomic<bool> takes_requests;
};

Connections::Connections(const Config& config, DomainRegistry& registry, Counters* counters,
                         int epoll)
    : config_(config),
      registry_(registry),
      counters_(counters),
      epoll_(epoll),
      connections_per_domain_(registry.limits().connections_per_domain) {}

// A gRPC server's shutdown waits for its open calls, and only the end of a connection ends those.
Connections::~Connections() {
  for (const auto& [fd, peer] : peers_) {
    shutdown(fd, SHUT_RDWR);
  }
  for (const Refused& refused : refused_) {
    shutdown(refused.fd.get(), SHUT_RDWR);
  }
}

void Connections::admit(SocketKind kind, ClientSocket connection) {
  try {
    const ucred caller = base::peer_of(connection.get());
    Destination& destination = kind == SocketKind::kAdmin
                                   ? admin()
                                   : destination_for(config_.domain_of(
                                         caller.uid, groups_of(connection.get(), caller.gid)));
    if (destination.domain) {
      registry_.note_member(caller.uid, destination.domain->environment().domain);
    }
    if (destination.connections >= connections_per_domain_) {
      base::fail(Code::kQuotaExceeded, "the domain has its limit of ", connections_per_domain_,
                 " connections (limits.connections_per_domain)");
    }
    const bool takes_requests = kind == SocketKind::kDescriptors;
    // Not left to maintain(): until its next round, each new connection could add thousands of
    // calls.
    if (!takes_requests && destination.domain && cut_off_if_flooding(destination)) {
      return;
    }
    if (!takes_requests) {
      destination.grpc->serve(duplicate(connection.get()));
    }
    const int fd = connection.get();
    checked(arm(epoll_, EPOLL_CTL_ADD, fd, takes_requests ? +EPOLLIN : 0), "watch a connection");
    // NOLINTNEXTLINE(modernize-make-shared): before Clang 16 it cannot build an aggregate.
    peers_[fd].reset(new Peer{
        std::move(connection), &destination, !takes_requests, {caller.pid}, takes_requests});
    ++destination.connections;
    destination.grpc_connections += takes_requests ? 0 : 1;
  } catch (const base::Error& error) {
    log_.write(Severity::kWarning, base::concat("refused a connection: ", error.what()));
    count(Counters::Refusal::kConnection);
    if (error.code() == Code::kQuotaExceeded) {
      refuse(kind, std::move(connection), error);
    }
  }
}

void Connections::on_ready(int fd) {
  const std::shared_ptr<Peer>& peer = peers_.at(fd);
  if (!peer->takes_requests) {
    shutdown(fd, SHUT_RDWR);
    drop_if_drained(fd);
    return;
  }
  // The connection is disarmed until this has run, so it has one request under way at most.
  peer->destination->domain->post([peer, epoll = epoll_](Domain& domain) {
    if (!serve_descriptor_request(peer->fd.get(), peer->session, domain)) {
      peer->takes_requests = false;
      shutdown(peer->fd.get(), SHUT_RDWR);
    }
    arm(epoll, EPOLL_CTL_MOD, peer->fd.get(), EPOLLIN);
  });
}

// A descriptor that the client has not read still counts against the daemon's limit on open files,
// so its connection counts against the domain's limit until then.
void Connections::drop_if_drained(int fd) {
  const auto peer = peers_.find(fd);
  if (int unread = 0;
      peer->second->session.has_fetched && ioctl(fd, SIOCOUTQ, &unread) == 0 && unread > 0) {
    draining_.push_back(fd);
    return;
  }
  epoll_ctl(epoll_, EPOLL_CTL_DEL, fd, nullptr);
  --peer->second->destination->connections;
  peer->second->destination->grpc_connections -= peer->second->is_grpc ? 1 : 0;
  peers_.erase(peer);
}

// An open call costs gRPC some 15 KB, and none of its own limits bounds how many there are.
bool Connections::cut_off_if_flooding(const Destination& destination) {
  const std::int64_t limit =
      std::int64_t{config_.limits.waits_per_domain} + connections_per_domain_;
  if (destination.grpc->open_calls() <= limit + kSpareCalls) {
    return false;
  }
  log_.write(Severity::kWarning,
             base::concat("domain ", destination.domain->environment().domain, " has over ", limit,
                          " open calls; closing its gRPC connections"));
  count(Counters::Refusal::kFlood);
  for (const auto& [fd, peer] : peers_) {
    if (peer->destination == &destination && peer->is_grpc) {
      shutdown(fd, SHUT_RDWR);
    }
  }
  return true;
}

void Connections::count(Counters::Refusal refusal) {
  if (counters_ != nullptr) {
    counters_->count(refusal);
  }
}

Instant Connections::maintain(Instant now) {
  if (now < next_maintenance_) {
    return next_maintenance_;
  }
  bool has_grpc = false;
  for (const auto& [name, destination] : destinations_) {
    if (destination.grpc_connections != 0) {
      has_grpc = true;
      cut_off_if_flooding(destination);
    }
  }
  for (const int fd : std::exchange(draining_, {})) {
    drop_if_drained(fd);
  }
  close_refused();
  if (!has_grpc && draining_.empty() && refused_.empty()) {
    return base::kNever;
  }
  return next_maintenance_ = now + kMaintenancePeriod;
}

void Connections::close_refused() {
  while (!refused_.empty() &&
         (refused_.size() > kMaxRefused || refused_.front().until <= base::Clock::now())) {
    shutdown(refused_.front().fd.get(), SHUT_RDWR);
    refused_.pop_front();
  }
}

Connections::Destination& Connections::admin() {
  if (!admin_.grpc) {
    admin_.grpc = std::make_unique<GrpcServer>(registry_, nullptr, counters_);
  }
  return admin_;
}

Connections::Destination& Connections::destination_for(const std::string& domain) {
  if (const auto found = destinations_.find(domain); found != destinations_.end()) {
    return found->second;
  }
  if (registry_.all().size() >= config_.limits.domains) {
    evict_an_idle_domain();
  }
  const DomainPtr thread = registry_.open(domain);
  return destinations_
      .emplace(domain,
               Destination{thread, std::make_unique<GrpcServer>(registry_, thread, counters_)})
      .first->second;
}

void Connections::evict_an_idle_domain() {
  for (const DomainPtr& domain : registry_.all()) {
    const std::string& name = domain->environment().domain;
    const auto destination = destinations_.find(name);
    if (domain->is_idle() &&
        (destination == destinations_.end() || destination->second.connections == 0)) {
      destinations_.erase(name);
      registry_.close(name);
      return;
    }
  }
}

void Connections::refuse(SocketKind kind, ClientSocket connection, const base::Error& error) {
  if (kind == SocketKind::kDescriptors) {
    refuse_descriptor_request(connection.get(), error);
  } else {
    refusals_.try_emplace(error.what(), config_.limits, error)
        .first->second.serve(duplicate(connection.get()));
  }
  refused_.push_back({std::move(connection), base::Clock::now() + kRefusalTime});
  close_refused();
}

}  // namespace evring::daemon
