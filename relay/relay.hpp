#pragma once

#include <grpcpp/server.h>

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "relay/follower.hpp"
#include "relay/link.hpp"
#include "relay/node.hpp"

namespace evring::relay {

// Shares events of this host with its peers, and mirrors theirs. Thread-safe: one lock guards all.
class Relay {
 public:
  // It listens from here on. Throws if it cannot.
  Relay(Options options, Credentials credentials);

  [[nodiscard]] int port() const noexcept { return port_; }

  // Returns when the job is over, or after stop(). The mirrors that are left have broken by then.
  void run();
  void stop();

  // By address, what the certificate there must be for. A peer that is no longer among them is
  // followed until it is lost.
  void set_peers(const std::map<std::string, std::string>& peers);

  // False if the event cannot be shared.
  bool share(const Handle& handle);

  // For a job. It waits for the mirror of a peer's event, and throws if a peer is lost first.
  std::string claim_mirror(const Handle& origin);
  void release_mirrors();
  // From now on it ends once no process of this host has a shared event or a mirror open.
  void expect_end();

 private:
  void await_follower();
  void flush(bool is_tick);
  void tick(base::Instant now);
  void reconnect(base::Instant now, base::Instant until);
  [[nodiscard]] bool is_known(std::uint64_t instance) const;
  [[nodiscard]] bool is_done(base::Instant now);

  std::mutex mutex_;
  std::condition_variable changed_;
  Node node_;
  SharedState shared_;
  wire::Relay::AsyncService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
  std::map<std::string, std::shared_ptr<Link>> links_;
  std::set<std::string> listed_;
  std::list<std::shared_ptr<Follower>> followers_;
  std::set<std::uint64_t> have_all_;  // The instances that have taken the last batch.
  bool expects_end_ = false;
  bool is_stopped_ = false;
  base::Instant unused_since_ = base::kNever;
};

}  // namespace evring::relay
