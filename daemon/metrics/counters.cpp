#include "daemon/metrics/counters.hpp"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <array>

namespace evring::daemon {
namespace {

// By Counters::Refusal.
constexpr std::array kRefusalReasons = {"quota", "permission", "connection", "flood"};

}  // namespace

struct Counters::Series {
  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  prometheus::Family<prometheus::Counter>& calls = prometheus::BuildCounter()
                                                       .Name("evring_rpcs_total")
                                                       .Help("Calls that have ended.")
                                                       .Register(*registry);
  prometheus::Family<prometheus::Counter>& refusals =
      prometheus::BuildCounter()
          .Name("evring_refusals_total")
          .Help(
              "Calls refused for `quota` or `permission`, each `connection` turned away, and each "
              "`flood` of calls that cost a domain its connections.")
          .Register(*registry);
  prometheus::Family<prometheus::Histogram>& durations =
      prometheus::BuildHistogram()
          .Name("evring_rpc_duration_seconds")
          .Help("From a call's arrival to its answer, for calls that are not meant to wait.")
          .Register(*registry);
  prometheus::Histogram::BucketBoundaries buckets = {0.0001, 0.00025, 0.001, 0.0025, 0.01,
                                                     0.025,  0.1,     0.25,  1,      5};
};

Counters::Counters() : series_(std::make_unique<Series>()) {
  // A counter that first appears as 1 shows no increase.
  for (const char* reason : kRefusalReasons) {
    series_->refusals.Add({{"reason", reason}});
  }
}

Counters::~Counters() = default;

void Counters::count_call(const std::string& method, const std::string& result,
                          std::optional<base::Nanos> duration) {
  series_->calls.Add({{"method", method}, {"result", result}}).Increment();
  if (duration) {
    series_->durations.Add({{"method", method}}, series_->buckets)
        .Observe(std::chrono::duration<double>(*duration).count());
  }
}

void Counters::count(Refusal refusal) {
  series_->refusals.Add({{"reason", kRefusalReasons.at(static_cast<std::size_t>(refusal))}})
      .Increment();
}

std::shared_ptr<prometheus::Collectable> Counters::collectable() const { return series_->registry; }

}  // namespace evring::daemon
