#include "daemon/metrics/gauges.hpp"

#include <prometheus/collectable.h>
#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/metric_family.h>
#include <prometheus/registry.h>

#include <array>
#include <mutex>

#include "daemon/runtime/snapshot.hpp"

namespace evring::daemon {
namespace {

// However often it is scraped, the daemon counts no more often than this.
constexpr auto kSnapshotLifetime = std::chrono::milliseconds(250);

constexpr std::array kBreakCauses = {base::Code::kProducerLost, base::Code::kProducerClosed,
                                     base::Code::kAborted, base::Code::kDeviceError,
                                     base::Code::kPeerLost};

// A scrape starts from an empty page, so a domain's series go when the domain does.
class MetricsPage {
 public:
  void set(const char* name, const char* help, const prometheus::Labels& labels, auto value) {
    prometheus::BuildGauge().Name(name).Help(help).Register(registry_).Add(labels).Set(
        static_cast<double>(value));
  }

  void count(const char* name, const char* help, const prometheus::Labels& labels, auto value) {
    prometheus::BuildCounter().Name(name).Help(help).Register(registry_).Add(labels).Increment(
        static_cast<double>(value));
  }

  [[nodiscard]] std::vector<prometheus::MetricFamily> families() const {
    return registry_.Collect();
  }

 private:
  prometheus::Registry registry_;
};

void write_limits(MetricsPage& page, const Limits& limits) {
  page.set("evring_domains_limit", "limits.domains", {}, limits.domains);
  page.set("evring_events_limit", "limits.events_per_domain", {}, limits.events_per_domain);
  page.set("evring_clients_limit", "limits.clients_per_domain", {}, limits.clients_per_domain);
  page.set("evring_recorders_limit", "Follows from limits.events_per_domain.", {},
           entries_allowed(limits, shm::Resource::kLedgers));
  page.set("evring_wait_entries_limit", "Follows from limits.events_per_domain.", {},
           entries_allowed(limits, shm::Resource::kWaiters));
  page.set("evring_buffers_limit", "limits.buffers_per_domain.", {}, limits.buffers_per_domain);
  page.set("evring_buffer_limit_bytes", "limits.buffer_mib_per_domain.", {},
           std::uint64_t{limits.buffer_mib_per_domain} << 20);
  page.set("evring_memory_limit_bytes", "limits.memory_mib, which all domains share.", {},
           std::uint64_t{limits.memory_mib} << 20);
}

void write_domain(MetricsPage& page, const std::string& name, const DomainSnapshot& snapshot) {
  const prometheus::Labels domain = {{"domain", name}};
  page.set("evring_events", "Events that are held or have a pending record.", domain,
           snapshot.events);
  page.set("evring_clients", "Attached processes.", domain, snapshot.clients);
  page.set("evring_pending_records", "Records that have neither completed nor failed.", domain,
           snapshot.pending_records);
  page.set("evring_waits", "Threads, streams and calls that wait for a record or a name.", domain,
           snapshot.waits);
  page.set("evring_oldest_wait_seconds", "The age of the oldest wait, or 0.", domain,
           std::chrono::duration<double>(snapshot.oldest_wait).count());
  page.set("evring_retired_rings", "Rings out of use because a GPU may still write to them.",
           domain, snapshot.retired_rings);
  page.set("evring_recorders", "Room that clients have taken for recording on events.", domain,
           snapshot.recorders);
  page.set("evring_wait_entries", "Room that clients have taken for their waits.", domain,
           snapshot.wait_entries);
  page.set("evring_channels", "Channels that are open.", domain, snapshot.buffers.channels);
  page.set("evring_buffers", "Buffers that are open, with those of channels.", domain,
           snapshot.buffers.descriptors);
  page.set("evring_buffer_bytes", "Their size, on the host and on GPUs.", domain,
           snapshot.buffers.bytes);
  page.set("evring_memory_bytes", "Shared memory charged to limits.memory_mib.", domain,
           snapshot.memory_bytes);
  for (const base::Code cause : kBreakCauses) {
    page.count("evring_breaks_total", "Events that broke.",
               {{"domain", name}, {"cause", base::name_of(cause)}},
               snapshot.breaks.contains(cause) ? snapshot.breaks.at(cause) : 0);
  }
}

// Serves the last page until it is stale. The HTTP server calls it from several threads.
class Gauges final : public prometheus::Collectable {
 public:
  explicit Gauges(const DomainRegistry& registry)
      : limits_(registry.limits()), snapshots_(registry) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const std::scoped_lock lock(mutex_);
    if (base::Clock::now() >= stale_at_) {
      families_ = fresh_families();
      stale_at_ = base::Clock::now() + kSnapshotLifetime;
    }
    return families_;
  }

 private:
  [[nodiscard]] std::vector<prometheus::MetricFamily> fresh_families() const {
    const auto domains = snapshots_.take();
    MetricsPage page;
    page.set("evring_build_info", "Always 1.", {{"version", EVRING_VERSION_TEXT}}, 1);
    page.set("evring_start_time_seconds", "When the daemon started, in Unix time.", {},
             std::chrono::duration<double>(started_.time_since_epoch()).count());
    page.set("evring_domains", "Domains in use.", {}, domains.size());
    write_limits(page, limits_);
    for (const auto& [name, snapshot] : domains) {
      page.set("evring_domain_responsive", "Whether the domain's thread answered within a second.",
               {{"domain", name}}, snapshot.has_value());
      if (snapshot) {
        write_domain(page, name, *snapshot);
      }
    }
    return page.families();
  }

  const Limits& limits_;
  const std::chrono::system_clock::time_point started_ = std::chrono::system_clock::now();
  mutable std::mutex mutex_;
  mutable SnapshotTaker snapshots_;
  mutable std::vector<prometheus::MetricFamily> families_;
  mutable base::Instant stale_at_;
};

}  // namespace

std::shared_ptr<prometheus::Collectable> make_gauges(const DomainRegistry& registry) {
  return std::make_shared<Gauges>(registry);
}

}  // namespace evring::daemon
