// Reads the config file, evringd.toml.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/config/limits.hpp"

namespace evring::daemon {

// A [[domain]] of the config file.
struct SharedDomain {
  std::string name;
  std::vector<uid_t> users;
  std::vector<gid_t> groups;
};

// The [metrics] table.
struct MetricsConfig {
  std::optional<std::uint16_t> port;  // Without one they are off. 0 is any free port.
  std::string address = "127.0.0.1";
};

// The whole config file. The defaults are those of a daemon that has none.
struct Config {
  Limits limits;
  MetricsConfig metrics;
  std::vector<SharedDomain> domains;

  // The first configured domain that admits the caller, else its own, "user:UID".
  [[nodiscard]] std::string domain_of(uid_t user, std::span<const gid_t> groups) const;
};

[[nodiscard]] bool is_ip_address(const std::string& text);

// These throw kInvalidArgument with "path:line: what is wrong".
Config parse_config(std::string_view toml, const std::string& path);
Config load_config(const std::string& path);

}  // namespace evring::daemon
