// A row of the benchmark: what it measures, against whom, and what evring should reach.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "bench/harness/samples.hpp"
#include "tests/support/daemon.hpp"

namespace evring::bench {

// What a row gets to work with.
struct Trial {
  test::Daemon& daemon;  // The row's own, which the workers it forks will use.
  bool quick;            // Only prove that the row runs.
};

// Against a peer, the most that evring's p50 may be as a multiple of the peer's. Against evring
// itself, the most that its p99 may be, in microseconds.
struct Target {
  std::string_view contestant;
  double limit;
};

constexpr Target within(double factor, std::string_view peer) { return {peer, factor}; }
constexpr Target faster(double factor, std::string_view peer) { return {peer, 1 / factor}; }
inline Target p99_within(Clock::duration limit) { return {kEvring, microseconds(limit)}; }

// Returns evring's summary first.
using Measure = std::function<std::vector<Summary>(const Trial&)>;

struct Row {
  std::string_view name;
  std::string_view sample;  // What one sample is.
  Measure measure;
  std::vector<Target> targets;

  [[nodiscard]] bool needs_gpu() const { return name.starts_with("gpu/"); }
};

// One for each file in rows/.
std::vector<Row> gpu_call_rows();
std::vector<Row> gpu_latency_rows();
std::vector<Row> host_rows();
std::vector<Row> kill_rows();
std::vector<Row> restart_rows();

}  // namespace evring::bench
