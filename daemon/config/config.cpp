#include "daemon/config/config.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {
namespace {

using base::Code;

struct LimitKey {
  std::string_view name;
  std::uint32_t Limits::* field;
  std::int64_t least;
  std::int64_t most;
};

constexpr std::int64_t kMillion = 1'000'000;
constexpr std::array<LimitKey, 11> kLimitKeys = {{
    {"events_per_domain", &Limits::events_per_domain, shm::kBlockSize, shm::kMaxCapacity.events},
    {"clients_per_domain", &Limits::clients_per_domain, 1, shm::kMaxCapacity.clients},
    {"domains", &Limits::domains, 1, 4096},
    {"memory_mib", &Limits::memory_mib, 1, kMillion},
    {"connections_per_domain", &Limits::connections_per_domain, 4, kMillion},
    {"waits_per_domain", &Limits::waits_per_domain, 1, kMillion},
    {"buffers_per_domain", &Limits::buffers_per_domain, 1, kMillion},
    {"buffer_mib_per_domain", &Limits::buffer_mib_per_domain, 1, 1000 * kMillion},
    {"watch_queue", &Limits::watch_queue, 2, kMillion},
    {"message_bytes", &Limits::message_bytes, 1024, 4 * kMillion},
    {"name_bytes", &Limits::name_bytes, 1, shm::Name::kMaxLength},
}};

[[noreturn]] void reject(const toml::source_region& where, const auto&... parts) {
  base::fail(Code::kInvalidArgument, where.path ? *where.path : "", ":", where.begin.line, ": ",
             base::make_plain(base::concat(parts...), 512));
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (from == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::vector<std::string_view> limit_keys() {
  std::vector<std::string_view> names(kLimitKeys.size());
  std::ranges::transform(kLimitKeys, names.begin(), &LimitKey::name);
  return names;
}

// The valid keys, by the heading of their table.
const std::map<std::string_view, std::vector<std::string_view>> kKeys = {
    {"[limits]", limit_keys()},
    {"[metrics]", {"port", "address"}},
    {"[[domain]]", {"name", "users", "groups"}}};

void require_keys(const toml::table& table, const std::vector<std::string_view>& valid) {
  for (const auto& entry : table) {
    const std::string_view key = entry.first.str();
    if (std::ranges::count(valid, key) != 0) {
      continue;
    }
    for (const auto& [heading, keys] : kKeys) {
      if (std::ranges::count(keys, key) != 0) {
        reject(entry.first.source(), key, " belongs below the line ", heading);
      }
    }
    const auto distance = [key](std::string_view other) { return edit_distance(key, other); };
    reject(entry.first.source(), "unknown key \"", key, "\"; the nearest valid key here is \"",
           std::ranges::min(valid, {}, distance), "\"");
  }
}

const toml::table& as_table(const toml::node& node, std::string_view name) {
  if (!node.is_table()) {
    reject(node.source(), "write ", name, " as a table, [", name, "]");
  }
  return *node.as_table();
}

std::int64_t read_number(const toml::node& value, std::string_view key, std::int64_t least,
                         std::int64_t most) {
  const std::int64_t number = value.value_exact<std::int64_t>().value_or(-1);
  if (number < least || number > most) {
    reject(value.source(), key, " must be a whole number from ", least, " to ", most,
           ", without quotes");
  }
  return number;
}

Limits read_limits(const toml::table& table) {
  require_keys(table, kKeys.at("[limits]"));
  Limits limits;
  for (const LimitKey& key : kLimitKeys) {
    if (const toml::node* value = table.get(key.name)) {
      limits.*key.field =
          static_cast<std::uint32_t>(read_number(*value, key.name, key.least, key.most));
    }
  }
  return limits;
}

MetricsConfig read_metrics(const toml::table& table) {
  require_keys(table, kKeys.at("[metrics]"));
  MetricsConfig metrics;
  if (const toml::node* port = table.get("port")) {
    metrics.port = static_cast<std::uint16_t>(read_number(*port, "port", 0, UINT16_MAX));
  }
  if (const toml::node* address = table.get("address")) {
    metrics.address = address->value_exact<std::string>().value_or("");
    if (!is_ip_address(metrics.address)) {
      reject(
          address->source(),
          R"(address must be an IP address with no port, such as "127.0.0.1", "0.0.0.0" or "::1")");
    }
  }
  return metrics;
}

// Not thread-safe, but the config is read before any thread starts.
std::int64_t find_user(const std::string& name) {
  const passwd* user = getpwnam(name.c_str());
  return user != nullptr ? std::int64_t{user->pw_uid} : -1;
}

std::int64_t find_group(const std::string& name) {
  const group* found = getgrnam(name.c_str());
  return found != nullptr ? std::int64_t{found->gr_gid} : -1;
}

std::vector<std::uint32_t> read_ids(const toml::table& domain, std::string_view key,
                                    std::int64_t (*find)(const std::string&)) {
  const toml::node* node = domain.get(key);
  if (node == nullptr) {
    return {};
  }
  if (!node->is_array()) {
    reject(node->source(), key, " must be a list, such as [\"name\", 1000]");
  }
  std::vector<std::uint32_t> ids;
  for (const toml::node& member : *node->as_array()) {
    const auto name = member.value_exact<std::string>();
    const std::int64_t id = name ? find(*name) : member.value_exact<std::int64_t>().value_or(-1);
    if (id < 0 || id >= UINT32_MAX) {
      reject(member.source(), key, " takes ids and known names",
             name ? base::concat(", and \"", *name, "\" is neither") : "");
    }
    ids.push_back(static_cast<std::uint32_t>(id));
  }
  return ids;
}

SharedDomain read_domain(const toml::table& table) {
  require_keys(table, kKeys.at("[[domain]]"));
  SharedDomain domain{table["name"].value_exact<std::string>().value_or(""),
                      read_ids(table, "users", find_user), read_ids(table, "groups", find_group)};
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (domain.name.empty() || domain.name.size() > 63 ||
      !std::ranges::all_of(domain.name, allowed)) {
    const toml::node* name = table.get("name");
    reject(
        name != nullptr ? name->source() : table.source(),
        "a domain needs a name, in quotes, of 1 to 63 characters from A-Z, a-z, 0-9, '-' and '_'");
  }
  if (domain.users.empty() && domain.groups.empty()) {
    reject(table.source(), "domain \"", domain.name, "\" admits nobody: give it users or groups");
  }
  return domain;
}

std::vector<SharedDomain> read_domains(const toml::node& node) {
  if (!node.is_array_of_tables()) {
    reject(node.source(), "start each domain with [[domain]]");
  }
  std::vector<SharedDomain> domains;
  for (const toml::node& entry : *node.as_array()) {
    SharedDomain domain = read_domain(*entry.as_table());
    if (std::ranges::find(domains, domain.name, &SharedDomain::name) != domains.end()) {
      reject(entry.source(), "there is already a domain \"", domain.name, "\"");
    }
    domains.push_back(std::move(domain));
  }
  return domains;
}

}  // namespace

std::string Config::domain_of(uid_t user, std::span<const gid_t> groups) const {
  for (const SharedDomain& domain : domains) {
    if (std::ranges::find(domain.users, user) != domain.users.end() ||
        std::ranges::find_first_of(groups, domain.groups) != groups.end()) {
      return domain.name;
    }
  }
  return base::concat("user:", user);
}

bool is_ip_address(const std::string& text) {
  in6_addr parsed{};
  return text.find('\0') == std::string::npos && (inet_pton(AF_INET, text.c_str(), &parsed) == 1 ||
                                                  inet_pton(AF_INET6, text.c_str(), &parsed) == 1);
}

Config parse_config(std::string_view toml, const std::string& path) {
  toml::table root;
  try {
    root = toml::parse(toml, std::string_view(path));
  } catch (const toml::parse_error& error) {
    reject(error.source(), error.description());
  }
  if (const toml::node* plural = root.get("domains"); plural != nullptr && !plural->is_value()) {
    reject(plural->source(), "start each domain with [[domain]]");
  }
  require_keys(root, {"limits", "metrics", "domain"});
  Config config;
  if (const toml::node* limits = root.get("limits")) {
    config.limits = read_limits(as_table(*limits, "limits"));
  }
  if (const toml::node* metrics = root.get("metrics")) {
    config.metrics = read_metrics(as_table(*metrics, "metrics"));
  }
  if (const toml::node* domains = root.get("domain")) {
    config.domains = read_domains(*domains);
  }
  return config;
}

Config load_config(const std::string& path) {
  const base::UniqueFd file(
      base::checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path));
  constexpr std::size_t kMaxBytes = 1 << 20;
  std::string text;
  std::array<char, 4096> chunk{};
  while (const ssize_t size =
             base::checked(read(file.get(), chunk.data(), chunk.size()), "read " + path)) {
    text.append(chunk.data(), size);
    if (text.size() > kMaxBytes) {
      base::fail(Code::kInvalidArgument, path, ": a config file has 1 MiB at most");
    }
  }
  return parse_config(text, path);
}

}  // namespace evring::daemon
