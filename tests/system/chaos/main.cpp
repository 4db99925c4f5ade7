#include <CLI/CLI.hpp>
#include <iostream>

#include "tests/system/chaos/chain/run.hpp"
#include "tests/system/chaos/supervisor.hpp"

namespace {

constexpr int kSkipped = 77;  // To ctest.

}  // namespace

int main(int argc, char** argv) {
  try {
    evring::chaos::Options options;
    CLI::App app(
        "Kills, stops and restarts recorders, waiters and evringd, and checks every answer.",
        "evring-chaos");
    app.option_defaults()->always_capture_default();
    app.add_option("--seed", options.seed, "Fixes the random choices, though not their timing");
    app.add_option("--kills", options.kills, "How many kills in all")
        ->check(CLI::Range(1, 1'000'000));
    CLI::Option* daemon_kills = app.add_option("--daemon-kills", options.daemon_kills,
                                               "How many of them are of the daemon");
    app.add_option("--hang-seconds", options.hang_seconds, "How long a worker may get nowhere");

    evring::chaos::chain::Options chain_options;
    bool is_chain = false;
    std::string driver = "simulated";
    CLI::Option* chain =
        app.add_flag("--chain", is_chain,
                     "Kill one of four processes that pass data along on CUDA streams")
            ->excludes(daemon_kills);
    app.add_option("--driver", driver, "The chains' CUDA driver")
        ->check(CLI::IsMember({"simulated", "real"}))
        ->needs(chain);
    app.add_option("--parallel", chain_options.parallel, "How many chains run at once")
        ->check(CLI::Range(1, 256))
        ->needs(chain);
    app.add_option("--seconds", chain_options.seconds, "Start no chain after this long, unless 0")
        ->needs(chain);
    try {
      app.parse(argc, argv);
      if (!is_chain && options.daemon_kills > options.kills) {
        throw CLI::ValidationError("--daemon-kills", "must not be more than --kills");
      }
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : 2;
    }
    chain_options.is_driver_real = driver == "real";
    const evring::chaos::Result result = is_chain
                                             ? evring::chaos::chain::run(options, chain_options)
                                             : evring::chaos::supervise(options);
    std::cout << result.summary << '\n';
    return result.passed ? 0 : 1;
  } catch (const evring::chaos::chain::NoGpu& error) {
    std::cerr << "evring-chaos: " << error.what() << '\n';
    return kSkipped;
  } catch (const std::exception& error) {
    std::cerr << "evring-chaos: " << error.what() << '\n';
    return 1;
  }
}
