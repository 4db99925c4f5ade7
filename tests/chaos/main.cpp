#include <CLI/CLI.hpp>
#include <iostream>

#include "tests/chaos/supervisor.hpp"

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
    app.add_option("--daemon-kills", options.daemon_kills, "How many of them are of the daemon");
    app.add_option("--hang-seconds", options.hang_seconds, "How long a worker may get nowhere");
    try {
      app.parse(argc, argv);
      if (options.daemon_kills > options.kills) {
        throw CLI::ValidationError("--daemon-kills", "must not be more than --kills");
      }
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : 2;
    }
    const evring::chaos::Result result = evring::chaos::supervise(options);
    std::cout << result.summary << '\n';
    return result.passed ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "evring-chaos: " << error.what() << '\n';
    return 1;
  }
}
