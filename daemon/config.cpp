#include "daemon/config.hpp"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {
namespace {

using base::Code;

struct LimitKey {
  std::string_view name;
  std::uint32_t Limits::*field;
  std::int64_t least;
  std::int64_t most;
};

constexpr std::int64_t kMillion = 1'000'000;
constexpr std::array<LimitKey, 9> kLimitKeys = {{
    {"events_per_domain", &Limits::events_per_domain, shm::kBlockSize, shm::kMaxCapacity.events},
    {"clients_per_domain", &Limits::clients_per_domain, 1, shm::kMaxCapacity.clients},
    {"domains", &Limits::domains, 1, 4096},
    {"memory_mib", &Limits::memory_mib, 1, kMillion},
    {"connections_per_domain", &Limits::connections_per_domain, 4, kMillion},
    {"waits_per_domain", &Limits::waits_per_domain, 1, kMillion},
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

void require_keys(const toml::table& table, const std::vector<std::string_view>& valid) {
  for (const auto& entry : table) {
    const std::string_view key = entry.first.str();
    if (std::ranges::find(valid, key) == valid.end()) {
      if (std::ranges::find(kLimitKeys, key, &LimitKey::name) != kLimitKeys.end()) {
        reject(entry.first.source(), key, " belongs below the line [limits]");
      }
      const auto distance = [key](std::string_view other) { return edit_distance(key, other); };
      reject(entry.first.source(), "unknown key \"", key, "\"; the nearest valid key here is \"",
             std::ranges::min(valid, {}, distance), "\"");
    }
  }
}

Limits read_limits(const toml::node& node) {
  const toml::table* table = node.as_table();
  if (table == nullptr) {
    reject(node.source(), "write limits as a table, [limits]");
  }
  std::vector<std::string_view> names(kLimitKeys.size());
  std::ranges::transform(kLimitKeys, names.begin(), &LimitKey::name);
  require_keys(*table, names);
  Limits limits;
  for (const LimitKey& key : kLimitKeys) {
    if (const toml::node* value = table->get(key.name)) {
      const std::int64_t number = value->value_exact<std::int64_t>().value_or(-1);
      if (number < key.least || number > key.most) {
        reject(value->source(), key.name, " must be a whole number from ", key.least, " to ",
               key.most, ", without quotes");
      }
      limits.*key.field = static_cast<std::uint32_t>(number);
    }
  }
  return limits;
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
  require_keys(table, {"name", "users", "groups"});
  SharedDomain domain{table["name"].value_exact<std::string>().value_or(""),
                      read_ids(table, "users", find_user), read_ids(table, "groups", find_group)};
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; };
  if (domain.name.empty() || domain.name.size() > 63 ||
      !std::ranges::all_of(domain.name, allowed)) {
    reject(table.source(), "a domain needs a name of 1 to 63 letters, digits, '-' and '_'");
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
  require_keys(root, {"limits", "domain"});
  Config config;
  if (const toml::node* limits = root.get("limits")) {
    config.limits = read_limits(*limits);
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
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    base::fail(Code::kInvalidArgument, path, ":1: the file is UTF-16; save it as UTF-8");
  }
  return parse_config(text, path);
}

}  // namespace evring::daemon
