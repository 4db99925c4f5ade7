// The released daemon is replaced by the current one while released clients are at work.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <memory>
#include <string>

#include "tests/integration/compat/deployment.hpp"
#include "tests/integration/compat/programs/scoreboard.hpp"
#include "tests/integration/compat/puppet.hpp"

namespace evring::test {
namespace {

// The parameter is the signal that ends the released daemon.
class Upgrade : public NeedsRelease, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(, Upgrade, testing::Values(SIGTERM, SIGKILL), [](const auto& signal) {
  return signal.param == SIGTERM ? "stopped" : "killed";
});

// Three compat-traffic processes on the released library.
class Traffic {
 public:
  explicit Traffic(const std::string& scoreboard)
      : board_(Scoreboard::map(scoreboard)),
        players_{start("serve", scoreboard), start("return", scoreboard),
                 start("name", scoreboard)} {}

  // Each returns once there has been more of that traffic, or a player has given up.
  void await_rallies() { await_more(board_->rallies, 100); }
  void await_names() { await_more(board_->names, 10); }

  void expect_nothing_lost() {
    board_->is_over = true;
    for (Command& player : players_) {
      const CommandResult result = player.finish();
      EXPECT_EQ(result.exit_code, 0) << result.err;
      EXPECT_EQ(result.out, number_of(Version::kReleased) + "\n");
    }
    EXPECT_EQ(board_->ball, 2 * board_->rallies);
  }

 private:
  static Command start(const std::string& role, const std::string& scoreboard) {
    return Command({program_path("compat-traffic"), role, scoreboard},
                   running_on(Version::kReleased));
  }

  void await_more(const std::atomic<std::uint64_t>& count, std::uint64_t more) {
    const std::uint64_t goal = count + more;
    const auto has_ended = [](Command& player) { return !player.process().running(); };
    EXPECT_TRUE(
        eventually([&] { return count >= goal || std::ranges::any_of(players_, has_ended); }));
  }

  std::shared_ptr<Scoreboard> board_;
  std::array<Command, 3> players_;
};

TEST_P(Upgrade, UnderTrafficLosesNothing) {
  Deployment deployment(Version::kReleased);
  const std::string kept = deployment.keep("kept");
  Puppet recorder(Version::kReleased, "recorder");
  Puppet sleeper(Version::kReleased, "sleeper");
  recorder.run({"create", "slow"});
  recorder.run({"promise", "slow"});
  const std::string slow = recorder.run({"export", "slow"});
  sleeper.run({"import", "slow", slow});
  sleeper.begin({"wait", "slow", "1"});
  ASSERT_TRUE(eventually([&] { return deployment.count_waits() == 1; }));

  Traffic traffic(deployment.dir() / "scoreboard");
  traffic.await_rallies();
  traffic.await_names();
  deployment.stop(GetParam());
  traffic.await_rallies();
  deployment.start(Version::kCurrent);
  traffic.await_names();
  traffic.await_rallies();

  for (const Version library : {Version::kReleased, Version::kCurrent}) {
    SCOPED_TRACE(number_of(library));
    Puppet newcomer(library, "newcomer");
    newcomer.run({"open", "kept"});
    EXPECT_EQ(newcomer.ask({"export-text", "kept"}), kept);
    newcomer.run({"open", "slow"});
    EXPECT_EQ(newcomer.ask({"export", "slow"}), slow);
    EXPECT_EQ(newcomer.ask({"query-latest", "slow"}), "pending");
    EXPECT_EQ(newcomer.ask({"create", "ping"}), "error: AlreadyExists");
  }
  recorder.run({"complete", "slow"});
  EXPECT_EQ(sleeper.answer(), "completed");
  traffic.expect_nothing_lost();
  EXPECT_EQ(deployment.status().arenas(), 1);
}

TEST_P(Upgrade, ActsOnWhatOldClientsDidWhileNoDaemonRan) {
  Deployment deployment(Version::kReleased);
  Puppet dying(Version::kReleased, "dying");
  Puppet closing(Version::kReleased, "closing");
  Puppet waiter(Version::kReleased, "waiter");
  waiter.run({"create", "owed"});
  waiter.run({"create", "produced"});
  dying.run({"open", "owed"});
  dying.run({"promise", "owed"});
  closing.run({"open", "produced"});
  closing.run({"produce", "produced"});
  waiter.begin({"wait", "owed", "1"});

  deployment.stop(GetParam());
  dying.kill();
  closing.run({"close", "produced"});
  deployment.start(Version::kCurrent);

  EXPECT_EQ(waiter.answer(), dying.blamed_for("ProducerLost"));
  EXPECT_EQ(waiter.ask({"wait", "produced", "1"}), closing.blamed_for("ProducerClosed"));
}

}  // namespace
}  // namespace evring::test
