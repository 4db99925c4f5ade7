// A job takes the samples for one or more rows. bench/runner/catalogue.py has the rows and targets.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/daemon.hpp"

namespace evring::bench {

// What a job gets to work with.
struct Trial {
  test::Daemon& daemon;  // The job's own, which the workers it forks will use.
  bool quick;            // Only prove that the job runs.
};

using Measure = std::function<void(const Trial&)>;

struct Job {
  std::string_view name;
  Measure run;
  std::string daemon_config{};
};

// One for each file in jobs/.
std::vector<Job> crowd_jobs();
std::vector<Job> daemon_jobs();
std::vector<Job> gpu_call_jobs();
std::vector<Job> gpu_hop_jobs();
std::vector<Job> gpu_wake_jobs();
std::vector<Job> growth_jobs();
std::vector<Job> host_jobs();
std::vector<Job> kill_jobs();
std::vector<Job> million_jobs();

}  // namespace evring::bench
