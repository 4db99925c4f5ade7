// evring-bench: runs one of the benchmark's C++ jobs, for scripts/bench or under a profiler.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "bench/harness/job.hpp"
#include "tests/support/daemon.hpp"

#ifdef EVRING_HAVE_CUDA
#include "bench/harness/gpu.hpp"
#endif

namespace evring::bench {
namespace {

constexpr int kMisuse = 2;
constexpr const char* kUsage = R"(usage: evring-bench JOB [--quick]
       evring-bench --gpu

Runs a job with a private daemon and prints its raw samples, or names the GPU that jobs would use.
scripts/bench runs them all and reports on them. The jobs:

)";

std::vector<Job> all_jobs() {
  const std::array families{
#ifdef EVRING_HAVE_CUDA
      gpu_call_jobs(), gpu_hop_jobs(), gpu_wake_jobs(),
#endif
      host_jobs(),     crowd_jobs(),   million_jobs(),  kill_jobs(), daemon_jobs(), growth_jobs()};
  std::vector<Job> jobs;
  for (const std::vector<Job>& family : families) {
    std::ranges::copy(family, std::back_inserter(jobs));
  }
  return jobs;
}

std::string find_gpu() {
#ifdef EVRING_HAVE_CUDA
  return describe_gpu();
#else
  throw std::runtime_error("built without cuda.h");
#endif
}

int run(std::vector<std::string_view> arguments) {
  const bool quick = std::erase(arguments, "--quick") > 0;
  const std::string_view wanted = arguments.size() == 1 ? arguments.front() : "";
  if (wanted == "--gpu") {
    std::cout << find_gpu() << '\n';
    return EXIT_SUCCESS;
  }
  const std::vector<Job> jobs = all_jobs();
  if (const auto job = std::ranges::find(jobs, wanted, &Job::name); job != jobs.end()) {
    base::raise_limit_on_open_files();  // For hundreds of workers.
    test::Daemon daemon({.config = job->daemon_config});
    job->run({daemon, quick});
    return EXIT_SUCCESS;
  }
  const bool asked = wanted == "-h" || wanted == "--help";
  std::ostream& out = asked ? std::cout : std::cerr;
  out << kUsage;
  for (const Job& job : jobs) {
    out << "  " << job.name << '\n';
  }
  return asked ? EXIT_SUCCESS : kMisuse;
}

}  // namespace
}  // namespace evring::bench

int main(int argc, char** argv) {
  try {
    return evring::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
  }
}
