// Where relays find each other. Addresses are numeric, with those of IPv6 in brackets.
#pragma once

#include <string>
#include <vector>

namespace evring::relay {

// The address at which a job's other nodes reach this one. It is that of the interface that
// $GLOO_SOCKET_IFNAME or $NCCL_SOCKET_IFNAME names, or else the one from which $MASTER_ADDR is
// reached, that of the host's name, or the first real interface's.
std::string own_address();

struct HostAndPort {
  std::string host;
  std::string port;
};

// The port is 7420 unless the text has one. Throws if it is malformed.
HostAndPort split_peer(const std::string& text);

// Empty if the host has none now.
std::vector<std::string> addresses_of(const std::string& host);

}  // namespace evring::relay
