// evring-bench: measures evring and its peers in one run.
#include <getopt.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/machine.hpp"
#include "bench/harness/row.hpp"
#include "bench/report.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/files.hpp"

namespace evring::bench {
namespace {

constexpr int kMisuse = 2;
constexpr const char* kUsage = R"(usage: evring-bench [--filter TEXT]... [--json FILE] [--quick]

Measures evring and its peers in alternating blocks, in separate processes, with a private daemon.
Exits with 1 if a row fails to run. A missed target is only reported.

  --filter TEXT  run the rows whose names contain TEXT, such as host/ or gpu/record
  --json FILE    also write the results there
  --quick        only check that each row runs
)";

struct Options {
  std::vector<std::string> filters;
  std::optional<std::string> json;
  bool quick = false;
};

Options parse_options(int argc, char** argv) {
  constexpr std::array<option, 5> kOptions{{{"filter", required_argument, nullptr, 'f'},
                                            {"json", required_argument, nullptr, 'j'},
                                            {"quick", no_argument, nullptr, 'q'},
                                            {"help", no_argument, nullptr, 'h'},
                                            {}}};
  Options options;
  while (true) {
    const int found = getopt_long(argc, argv, "h", kOptions.data(), nullptr);
    if (found == 'f') {
      options.filters.emplace_back(optarg);
    } else if (found == 'j') {
      options.json = optarg;
    } else if (found == 'q') {
      options.quick = true;
    } else if (found == -1 && optind == argc) {
      return options;
    } else {
      std::fputs(kUsage, found == 'h' ? stdout : stderr);
      std::exit(found == 'h' ? EXIT_SUCCESS : kMisuse);
    }
  }
}

std::vector<Row> select_rows(const std::vector<std::string>& filters) {
  const std::array families{
#ifdef EVRING_HAVE_CUDA
      gpu_call_rows(), gpu_latency_rows(),
#endif
      host_rows(), kill_rows(), restart_rows()};
  std::vector<Row> rows;
  for (const std::vector<Row>& family : families) {
    std::copy_if(family.begin(), family.end(), std::back_inserter(rows), [&](const Row& row) {
      const auto matches = [&](const std::string& filter) {
        return row.name.find(filter) != std::string_view::npos;
      };
      return filters.empty() || std::any_of(filters.begin(), filters.end(), matches);
    });
  }
  return rows;
}

Result run_row(const Row& row, const Machine& machine, bool quick) {
  if (row.needs_gpu() && !machine.has_gpu) {
    return {row, Outcome::kSkipped, "no GPU"};
  }
  try {
    test::Daemon daemon;
    return {row, Outcome::kMeasured, "", row.measure({daemon, quick})};
  } catch (const std::exception& error) {
    return {row, Outcome::kFailed, error.what()};
  }
}

int run(const Options& options) {
  const std::vector<Row> rows = select_rows(options.filters);
  if (rows.empty()) {
    std::fputs("evring-bench: no row's name contains a --filter\n", stderr);
    return kMisuse;
  }
  const Machine machine = inspect_machine();
  std::vector<Result> results;
  const auto save = [&] {
    if (options.json) {
      test::write_file(*options.json, to_json(machine, options.quick, results));
    }
  };

  save();  // A path that cannot be written fails now, and not after the run.
  print_heading(machine, options.quick);
  bool failed = false;
  for (const Row& row : rows) {
    const Result& result = results.emplace_back(run_row(row, machine, options.quick));
    failed = failed || result.outcome == Outcome::kFailed;
    print_result(result);
    save();
  }
  print_totals(results);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace
}  // namespace evring::bench

int main(int argc, char** argv) {
  try {
    return evring::bench::run(evring::bench::parse_options(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "evring-bench: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
