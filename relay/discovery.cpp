#include "relay/discovery.hpp"

#include <grpcpp/create_channel_posix.h>

#include <evring/evring.hpp>
#include <thread>

#include "base/unix_socket.hpp"
#include "evring/v1/event_service.grpc.pb.h"
#include "relay/address.hpp"

namespace evring::relay {
namespace {

using namespace std::chrono_literals;

// Returns when the daemon has gone.
void share_while_watching(Relay& relay, const std::string& prefix) {
  const base::Connection connection = base::connect_to(socket_path(), SOCK_STREAM);
  const auto daemon = v1::EventService::NewStub(grpc::CreateInsecureChannelFromFd(
      "localhost", base::checked(dup(connection.fd()), "duplicate a connection")));
  v1::WatchEventsRequest request;
  request.set_name_prefix(prefix);
  grpc::ClientContext context;
  const auto changes = daemon->WatchEvents(&context, request);
  for (v1::EventChange change; changes->Read(&change);) {
    const bool is_new =
        change.kind() == v1::EventChange::EXISTING || change.kind() == v1::EventChange::CREATED;
    if (is_new && !change.event().name().starts_with(kLinkPrefix)) {
      relay.share(Handle::from_text(change.event().handle()));
    }
  }
}

}  // namespace

void keep_finding_peers(Relay& relay, const Options& options) {
  for (;; std::this_thread::sleep_for(2s)) {
    std::map<std::string, std::string> peers;
    for (const std::string& peer : options.peers) {
      const auto [host, port] = split_peer(peer);
      const std::vector<std::string> addresses = addresses_of(host);
      if (addresses.empty()) {
        warn("the peer " + host + " has no address");
      }
      for (const std::string& address : addresses) {
        peers.emplace(base::concat(address, ":", port),
                      options.server_name.empty() ? host : options.server_name);
      }
    }
    relay.set_peers(peers);
  }
}

void keep_sharing(Relay& relay, const std::string& prefix) {
  for (;; std::this_thread::sleep_for(100ms)) {
    try {
      share_while_watching(relay, prefix);
    } catch (const std::exception& error) {
      warn(error.what());
    }
  }
}

}  // namespace evring::relay
