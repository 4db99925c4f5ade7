#include "relay/address.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <evring/event.hpp>
#include <sstream>

#include "base/environment.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace evring::relay {
namespace {

using Resolved = std::unique_ptr<addrinfo, detail::Deleter<freeaddrinfo>>;

struct Interface {
  std::string name;
  std::string address;
};

std::string text_of(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return address->sa_family == AF_INET6 ? base::concat("[", text.data(), "]") : text.data();
}

bool is_loopback(const std::string& address) {
  return address.starts_with("127.") || address == "[::1]";
}

Resolved resolve(const std::string& host) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  getaddrinfo(host.c_str(), "1", &wanted, &found);
  return Resolved(found);
}

// Those that are up, with IPv4 first, and without link-local addresses.
std::vector<Interface> interfaces() {
  ifaddrs* first = nullptr;
  base::checked(getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, detail::Deleter<freeifaddrs>> owned(first);
  std::vector<Interface> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
      if (each->ifa_addr != nullptr && each->ifa_addr->sa_family == family &&
          (each->ifa_flags & IFF_UP) != 0 && !text_of(each->ifa_addr).starts_with("[fe80")) {
        found.push_back({each->ifa_name, text_of(each->ifa_addr)});
      }
    }
  }
  return found;
}

// NCCL's syntax: prefixes with commas, after "^" to exclude them and "=" for whole names.
bool matches(std::string filter, const std::string& name) {
  const bool excludes = filter.starts_with('^');
  filter.erase(0, excludes ? 1 : 0);
  const bool is_exact = filter.starts_with('=');
  std::istringstream words(filter.substr(is_exact ? 1 : 0));
  for (std::string word; std::getline(words, word, ',');) {
    if (is_exact ? name == word : name.starts_with(word)) {
      return !excludes;
    }
  }
  return excludes;
}

std::string first_matching(const std::string& filter) {
  std::vector<Interface> all = interfaces();
  std::ranges::stable_partition(all,
                                [](const Interface& each) { return !is_loopback(each.address); });
  const auto found =
      std::ranges::find_if(all, [&](const Interface& each) { return matches(filter, each.name); });
  return found != all.end() ? found->address : "";
}

// Connecting a datagram socket picks the route, and sends nothing.
std::string source_towards(const std::string& host) {
  const Resolved resolved = resolve(host);
  for (const addrinfo* each = resolved.get(); each != nullptr; each = each->ai_next) {
    const base::UniqueFd probe(socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage own{};
    socklen_t size = sizeof own;
    if (connect(probe.get(), each->ai_addr, each->ai_addrlen) == 0 &&
        getsockname(probe.get(), reinterpret_cast<sockaddr*>(&own), &size) == 0) {
      return text_of(reinterpret_cast<const sockaddr*>(&own));
    }
  }
  return "";
}

}  // namespace

std::string own_address() {
  for (const auto& [variable, syntax] :
       {std::pair("GLOO_SOCKET_IFNAME", "="), std::pair("NCCL_SOCKET_IFNAME", "")}) {
    if (const std::string filter = base::environment(variable); !filter.empty()) {
      std::string address = first_matching(syntax + filter);
      if (address.empty()) {
        base::fail(base::Code::kInvalidArgument, variable, " is \"", filter,
                   "\", and no such interface has an address");
      }
      return address;
    }
  }
  const std::string master = base::environment("MASTER_ADDR");
  if (master == "localhost" || is_loopback(master) || master == "::1") {
    return "127.0.0.1";  // The whole job is on this machine.
  }
  // Debian gives a machine's own name a loopback address.
  for (const std::string& address :
       {master.empty() ? "" : source_towards(master), source_towards(base::host_name()),
        first_matching("ib"), first_matching("^docker,lo,virbr")}) {
    if (!address.empty() && !is_loopback(address)) {
      return address;
    }
  }
  return "127.0.0.1";
}

HostAndPort split_peer(const std::string& text) {
  const bool is_bracketed = text.starts_with('[');
  const std::size_t end = is_bracketed ? text.find(']') : std::min(text.find(':'), text.size());
  const std::string rest =
      end == std::string::npos ? "?" : text.substr(end + (is_bracketed ? 1 : 0));
  const std::string port = rest.empty() ? "7420" : rest.substr(1);
  if (end <= (is_bracketed ? 1 : 0) || !(rest.empty() || rest.starts_with(':')) || port.empty() ||
      port.size() > 5 || port.find_first_not_of("0123456789") != std::string::npos ||
      std::stoi(port) > UINT16_MAX) {
    base::fail(base::Code::kInvalidArgument, "\"", text,
               "\" is not HOST, HOST:PORT or [IPv6]:PORT");
  }
  return {is_bracketed ? text.substr(1, end - 1) : text.substr(0, end), port};
}

std::vector<std::string> addresses_of(const std::string& host) {
  std::vector<std::string> addresses;
  const Resolved resolved = resolve(host);
  for (const addrinfo* each = resolved.get(); each != nullptr; each = each->ai_next) {
    addresses.push_back(text_of(each->ai_addr));
  }
  return addresses;
}

}  // namespace evring::relay
