// Kills a channel's writers, its readers and the daemon at random, in every mode, and checks that
// no message is torn, repeated or silently lost, that nobody hangs, and that nothing leaks.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <list>
#include <optional>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/rpc.hpp"
#include "tests/support/shared.hpp"
#include "tests/system/channels/members.hpp"

namespace evring::test::channels {
namespace {

constexpr int kKillsPerRound = 50;

void ensure(bool holds, const auto&... complaint) {
  if (!holds) {
    throw std::runtime_error(base::concat(complaint...));
  }
}

struct Totals {
  std::uint64_t writers = 0;
  std::uint64_t readers = 0;
  std::uint64_t daemons = 0;
  std::uint64_t reads = 0;
};

class Round {
 public:
  Round(const Plan& plan, Daemon& daemon, std::mt19937& random, Totals& totals)
      : plan_(plan), daemon_(daemon), random_(random), totals_(totals) {}

  void run() {
    Process first = start([&] { witness(plan_, *history_); });
    ensure(eventually([&] { return history_->has_witness.load(); }), "the witness did not start");
    for (int i = 0; i < 2; ++i) {
      start_writer();
      start_reader();
    }
    for (int kill = 0; kill < kKillsPerRound; ++kill) {
      await_progress(first);
      kill_one();
    }
    // The end is told only if the last writer to leave closes, and none may join after that.
    ensure(eventually([&] { return have_all_joined(); }), "a writer hangs");
    ensure(eventually([&] { return have_all_been_told(); }), "a death was not told");
    history_->is_ending = true;
    for (std::list<Process>* side : {&writers_, &readers_}) {
      for (Process& process : *side) {
        ensure(process.wait() == 0, "a member failed");
      }
    }
    history_->have_others_ended = true;
    ensure(first.wait() == 0, "the witness failed");
    audit();
    totals_.reads += history_->reads;
  }

 private:
  static std::function<int()> reporting(const std::function<void()>& body) {
    return [body] {
      try {
        body();
        return 0;
      } catch (const std::exception& error) {
        std::cerr << "pid " << getpid() << ": " << error.what() << '\n';
        return 2;
      }
    };
  }
  static Process start(const std::function<void()>& body) { return Process(reporting(body)); }

  void start_writer() {
    writers_.emplace_back(
        reporting([this, id = writers_started_++] { writer(plan_, *history_, id); }));
  }
  void start_reader() {
    readers_.emplace_back(reporting([this] { reader(plan_, *history_); }));
  }

  // Most kills come in the middle of traffic, and some while their victim is still joining.
  void await_progress(Process& first) {
    const std::uint64_t reads = history_->reads;
    const bool is_patient = random_() % 4 != 0;
    ensure(
        eventually([&] {
          return !is_patient || !first.running() ||
                 (history_->reads > reads && history_->writers.at(writers_started_ - 1).has_joined);
        }),
        "the channel hangs");
    ensure(first.running(), "the witness failed");
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % 1000));
  }

  void kill_one() {
    const auto choice = random_() % 50;
    if (choice == 0) {
      ++totals_.daemons;
      daemon_.restart();
      return;
    }
    const bool is_writer = choice % 2 == 0;
    std::list<Process>& side = is_writer ? writers_ : readers_;
    const auto victim = std::next(side.begin(), static_cast<int>(random_() % 2));
    ensure(victim->running(), "a member failed");
    victim->kill();
    if (is_writer) {
      ++totals_.writers;
      killed_.push_back(victim->pid());
      side.erase(victim);
      start_writer();
    } else {
      ++totals_.readers;
      side.erase(victim);
      start_reader();
    }
  }

  [[nodiscard]] bool was_killed(const History::Writer& writer) const {
    return std::ranges::count(killed_, writer.pid.load()) != 0;
  }

  [[nodiscard]] bool have_all_joined() const {
    return std::ranges::all_of(writers_, [&](const Process& process) {
      return std::ranges::any_of(history_->writers, [&](const History::Writer& each) {
        return each.pid == process.pid() && each.has_joined;
      });
    });
  }

  [[nodiscard]] bool have_all_been_told() const {
    return std::ranges::all_of(history_->writers, [&](const History::Writer& each) {
      return !each.has_joined || !was_killed(each) || each.told != 0;
    });
  }

  // A queue's message may have died with the reader that had taken it.
  void audit() const {
    std::int64_t unread = 0;
    for (const History::Writer& writer : history_->writers) {
      ensure(writer.told <= (was_killed(writer) ? 1 : 0), "pid ", writer.pid.load(),
             " was wrongly lost");
      unread += std::count(&writer.was_read[1], &writer.was_read[1] + writer.finished, false);
    }
    const std::int64_t excused =
        plan_.mode == EVRING_CHANNEL_QUEUE ? history_->unchecked.load() : history_->expired.load();
    ensure(plan_.mode == EVRING_CHANNEL_LATEST || unread <= excused, unread,
           " messages are lost, and only ", excused, " are excused");
    ensure(eventually([&] {
             const v1::DomainStatus status = domain_status(daemon_);
             return status.buffers() == 0 && status.events() == 0;
           }),
           "the daemon still has buffers or events");
  }

  const Plan plan_;
  Daemon& daemon_;
  std::mt19937& random_;
  Totals& totals_;
  Shared<History> history_;
  std::list<Process> writers_;
  std::list<Process> readers_;
  std::uint32_t writers_started_ = 0;
  std::vector<pid_t> killed_;
};

}  // namespace
}  // namespace evring::test::channels

int main(int argc, char** argv) try {
  using namespace evring::test;
  using namespace evring::test::channels;
  CLI::App app("Kills the members of channels, and the daemon, at random.");
  std::uint32_t seed = std::random_device()();
  int kills = 10'000;
  std::optional<int> only;
  app.add_option("--seed", seed);
  app.add_option("--kills", kills)->capture_default_str();
  app.add_option("--like-round", only, "Give every round the mode and the memory of this one");
  CLI11_PARSE(app, argc, argv);

  std::cout << "seed " << seed << std::endl;
  std::mt19937 random(seed);
  Daemon daemon({.arguments = {"--log-level", "warning"}});
  Totals totals;
  for (int round = 0; round * kKillsPerRound < kills; ++round) {
    const int kind = only.value_or(round);
    const Plan plan{static_cast<evring_channel_mode>(kind % 3),
                    kind % 2 == 0 ? Memory::kHost : Memory::kSimulatedGpu};
    try {
      Round(plan, daemon, random, totals).run();
    } catch (const std::exception& error) {
      throw std::runtime_error(evring::base::concat("round ", round, ": ", error.what()));
    }
  }
  // Only now, since the slot of one that was killed as it attached takes seconds to come back.
  ensure(eventually([&] { return domain_status(daemon).clients() == 0; }), "a client is left");
  std::cout << "killed " << totals.writers << " writers, " << totals.readers << " readers and "
            << totals.daemons << " daemons; checked " << totals.reads << " messages\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
