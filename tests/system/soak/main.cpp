// evring-soak: ordinary use of one domain for a long time, with default limits.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <evring/evring.hpp>
#include <iostream>
#include <random>

#include "tests/support/footprint.hpp"
#include "tests/support/posix.hpp"
#include "tests/support/rpc.hpp"
#include "tests/system/soak/resident.hpp"

namespace evring::soak {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint32_t kRoundsPerRestart = 50;

class Worker : public test::Channel {
 public:
  using Body = std::function<void(const test::Channel&)>;
  explicit Worker(const Body& body, std::array<int, 2> ends = test::channel_ends())
      : Channel(ends[0]), process([&] {
          try {
            body(test::Channel(ends[1]));
          } catch (const std::exception& error) {
            std::cerr << "evring-soak: " << error.what() << '\n';
          }
          return 1;
        }) {
    close(ends[1]);
  }

  test::Process process;
};

struct Footprint {
  std::int64_t client_kib;
  std::int64_t daemon_kib;
  std::int64_t arena_kib;
  std::ptrdiff_t client_descriptors;
  std::ptrdiff_t daemon_descriptors;
  std::uint64_t retired_rings;
  double death_ms;  // The median.
};

std::ostream& operator<<(std::ostream& out, const Footprint& seen) {
  return out << "client " << seen.client_kib << " KiB and " << seen.client_descriptors
             << " descriptors, daemon " << seen.daemon_kib << " KiB and " << seen.daemon_descriptors
             << " descriptors, arena " << seen.arena_kib << " KiB with " << seen.retired_rings
             << " rings retired, a death told in " << seen.death_ms << " ms";
}

class Soak {
 public:
  explicit Soak(std::uint64_t seed)
      : random_(seed), resident_([seed](const auto& parent) { run_resident(parent, seed); }) {}

  Footprint play(std::uint32_t rounds, bool may_restart) {
    std::vector<double> deaths_ms;
    for (std::uint32_t round = 0; round < rounds; ++round) {
      resident_.notify();
      if (may_restart && random_() % kRoundsPerRestart == 0) {
        std::this_thread::sleep_for(std::chrono::microseconds(random_() % 10'000));
        daemon_.restart();
        ++restarts;
      }
      resident_.await();
      deaths_ms.push_back(crash());
    }
    std::ranges::sort(deaths_ms);
    const v1::DomainStatus status = test::domain_status(daemon_);
    return {test::memory_kib(resident_.process.pid(), "RssAnon"),
            test::memory_kib(daemon_.pid(), "RssAnon"),
            static_cast<std::int64_t>(status.memory_bytes() / 1024),
            test::descriptor_count(resident_.process.pid()),
            test::descriptor_count(daemon_.pid()),
            status.retired_rings(),
            deaths_ms.at(deaths_ms.size() / 2)};
  }

  std::uint32_t restarts = 0;

 private:
  // Returns how many milliseconds the news took.
  double crash() {
    const bool is_on_gpu = random_() % 4 == 0;
    Worker victim([is_on_gpu](const auto& parent) { run_victim(parent, is_on_gpu); });
    resident_.send(victim.receive<Handle>());
    resident_.await();
    const Clock::time_point killed = Clock::now();
    victim.process.kill();
    return std::chrono::duration<double, std::milli>(resident_.receive<Clock::time_point>() -
                                                     killed)
        .count();
  }

  std::mt19937_64 random_;
  test::Daemon daemon_;
  Worker resident_;
};

// Each margin is for what is bounded but still filling: heaps, retired rings, the log of losses,
// and connections that the daemon has yet to close.
bool is_flat(const Footprint& before, const Footprint& after) {
  return (!test::kMemoryIsMeasurable || (after.client_kib <= before.client_kib + 4096 &&
                                         after.daemon_kib <= before.daemon_kib + 4096)) &&
         after.arena_kib <= before.arena_kib + 24 * std::int64_t{1024} &&
         after.client_descriptors <= before.client_descriptors &&
         after.daemon_descriptors <= before.daemon_descriptors + 64;
}

bool soak(std::uint64_t seed, std::uint32_t rounds, bool is_timed) {
  Soak soak(seed);
  // The daemon lives through the first and the last part, so that a leak of its own can show.
  const Footprint start = soak.play(rounds / 10, false);
  soak.play(rounds * 4 / 10, true);
  const Footprint end = soak.play(rounds - rounds / 10 - rounds * 4 / 10, false);
  std::cout << std::uint64_t{rounds} * kEventsPerRound << " events, "
            << std::uint64_t{rounds} * kAbortsPerRound << " aborts, " << rounds << " crashes and "
            << soak.restarts << " restarts, with nothing refused\nafter a tenth: " << start
            << "\nat the end:    " << end << '\n';
  return is_flat(start, end) && (!is_timed || end.death_ms <= 2 * start.death_ms);
}

}  // namespace
}  // namespace evring::soak

int main(int argc, char** argv) {
  try {
    std::uint64_t seed = 1;
    std::uint32_t rounds = 100;
    bool is_long = false;
    CLI::App app("Uses one domain for a long time, and checks that nothing runs out or grows.",
                 "evring-soak");
    app.add_option("--seed", seed, "Fixes the random choices, though not their timing");
    CLI::Option* count =
        app.add_option("--rounds", rounds, "Each has 1,000 events, 100 aborts and a crash")
            ->check(CLI::Range(10, 100'000'000));
    app.add_flag("--long", is_long,
                 "10,000 rounds, in which deaths must not take twice as long to tell")
        ->excludes(count);
    CLI11_PARSE(app, argc, argv);
    return evring::soak::soak(seed, is_long ? 10'000 : rounds, is_long) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "evring-soak: " << error.what() << '\n';
    return 1;
  }
}
