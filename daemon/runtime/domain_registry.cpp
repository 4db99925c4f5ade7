#include "daemon/runtime/domain_registry.hpp"

#include "base/text.hpp"

namespace evring::daemon {
namespace {

using base::Code;
using base::fail;

// How long a new daemon waits for the last one's arenas. A running client hands its arena back
// within tens of milliseconds.
constexpr auto kRecoveryTime = std::chrono::seconds(1);

}  // namespace

DomainRegistry::DomainRegistry(const Limits& limits, const std::string& state_path, bool embedded)
    : limits_(limits),
      embedded_(embedded),
      memory_(std::uint64_t{limits.memory_mib} << 20),
      state_file_(state_path) {}

DomainPtr DomainRegistry::open(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = domains_.find(name); found != domains_.end()) {
    return found->second;
  }
  if (domains_.size() >= limits_.domains) {
    fail(Code::kQuotaExceeded, "the daemon serves its limit of ", limits_.domains,
         " domains (limits.domains)");
  }
  auto domain =
      std::make_shared<DomainThread>(DomainEnvironment{.domain = name,
                                                       .limits = limits_,
                                                       .memory = memory_,
                                                       .store = state_file_,
                                                       .awaited = state_file_.awaited_by(name),
                                                       .recovery_ends = started_ + kRecoveryTime},
                                     [news = idle_news()] { eventfd_write(news, 1); });
  domains_.emplace(name, domain);
  return domain;
}

void DomainRegistry::close(const std::string& name) {
  const DomainPtr domain = named(name);
  domain->post([](Domain& closing) { closing.drop_idle_arenas(); });
  const std::scoped_lock lock(mutex_);
  domains_.erase(name);
}

void DomainRegistry::note_member(uid_t user, const std::string& domain) {
  if (std::string alias = base::concat("user:", user); alias != domain) {
    const std::scoped_lock lock(mutex_);
    aliases_.insert_or_assign(std::move(alias), domain);
  }
}

std::string DomainRegistry::resolve(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto alias = aliases_.find(name);
  return alias == aliases_.end() || domains_.contains(name) ? name : alias->second;
}

DomainPtr DomainRegistry::named(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = domains_.find(name);
  if (found == domains_.end()) {
    fail(Code::kNotFound, "no domain \"", base::make_plain(name, 64), "\" is in use");
  }
  return found->second;
}

DomainPtr DomainRegistry::with_arena(const shm::ArenaId& id) const {
  const std::vector<std::string> domains = state_file_.domains_with(id);
  if (domains.size() != 1) {
    fail(Code::kWrongDomain, domains.size(), " domains have arena ", shm::to_text(id),
         domains.empty() ? "" : "; name the one you mean");
  }
  return named(domains.front());
}

std::vector<DomainPtr> DomainRegistry::all() const {
  const std::scoped_lock lock(mutex_);
  std::vector<DomainPtr> all;
  all.reserve(domains_.size());
  for (const auto& [name, domain] : domains_) {
    all.push_back(domain);
  }
  return all;
}

Instant DomainRegistry::end_recovery_if_due() {
  if (uptime() < kRecoveryTime) {
    return started_ + kRecoveryTime;
  }
  state_file_.stop_awaiting();
  return base::kNever;
}

}  // namespace evring::daemon
