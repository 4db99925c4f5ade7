// `evring run` around real commands, with `evring wait` as the other shell.
#include <csignal>
#include <evring/evring.hpp>
#include <filesystem>
#include <fstream>
#include <list>

#include "tests/integration/cli/fixture.hpp"
#include "tests/support/child.hpp"

namespace evring::test {
namespace {

class Stages : public testing::Test {
 protected:
  static Words stage(const std::string& script) {
    return cli_words({"run", "job", "--", "sh", "-c", script});
  }

  // A stage that says "up", and exits with `status` once open_gate() has been called.
  Words gated_stage(const std::string& gate, int status) {
    return stage("echo up; until [ -e " + path_of(gate) + " ]; do kill -0 $PPID || exit; " +
                 "sleep 0.01; done; echo done; exit " + std::to_string(status));
  }

  void open_gate(const std::string& gate) { const std::ofstream file(path_of(gate)); }

  std::string path_of(const std::string& file) { return daemon_.dir() / file; }

  static Words wait_for(int sequence) {
    return cli_words({"wait", "job", "--sequence", std::to_string(sequence)});
  }

  Daemon daemon_;
};

TEST_F(Stages, ASuccessIsARecordOnAnEventThatOutlastsTheRun) {
  Command first(gated_stage("gate", 0));
  ASSERT_TRUE(prints_soon(first, "up"));
  EXPECT_EQ(cli({"query", "job"}).out, "1 pending\n");
  Command waiter(cli_words({"wait", "job"}));
  open_gate("gate");
  EXPECT_EQ(output_of(first.finish()), "up\ndone\n");
  EXPECT_EQ(output_of(waiter.finish()), "1 completed\n");
  output_of(run_command(stage("true")));
  EXPECT_EQ(output_of(run_command(wait_for(2))), "2 completed\n");
}

TEST_F(Stages, AFailureTellsTheWaiterTheCommandAndItsStatus) {
  output_of(cli({"create", "job"}));
  Command waiter(wait_for(1));
  await_waiter();
  const CommandResult result = run_command(stage("exit 3"));
  EXPECT_TRUE(exits(result, 3));
  EXPECT_EQ(result.err, "");
  EXPECT_TRUE(exits(waiter.finish(), 1, "`sh -c exit 3` exited with status 3; culprit: pid "));
}

TEST_F(Stages, AFailureIsToldToThoseWhoComeLaterUntilTheNameIsUsedAgain) {
  output_of(cli({"create", "job"}));
  output_of(run_command(stage("true")));
  EXPECT_TRUE(exits(run_command(stage("exit 3")), 3));
  in_child([] { const std::vector<Event> on_reused_rings(256); });

  EXPECT_EQ(output_of(run_command(wait_for(1))), "1 completed\n");
  for (const Words& late : {wait_for(2), wait_for(3), cli_words({"wait", "job"})}) {
    EXPECT_TRUE(exits(run_command(late), 1, "exited with status 3"));
  }
  EXPECT_TRUE(has(output_of(cli({"show", "job"})), "exited with status 3"));
  EXPECT_TRUE(exits(run_command(stage("exit 9")), 1, "job is broken, so nothing was run"));

  output_of(cli({"create", "job"}));
  EXPECT_TRUE(exits(run_command(stage("exit 9")), 9));
  output_of(cli({"delete", "job"}));
  EXPECT_TRUE(exits(run_command(wait_for(1)), 1, "NotFound"));
}

TEST_F(Stages, ALongCommandLineLeavesRoomForTheStatus) {
  output_of(cli({"create", "job"}));
  Command waiter(wait_for(1));
  await_waiter();
  EXPECT_TRUE(exits(run_command(stage("exit 3\n#" + std::string(1000, 'x'))), 3));
  EXPECT_TRUE(exits(waiter.finish(), 1, "xxx...` exited with status 3"));
}

TEST_F(Stages, ACommandThatCannotStartBreaksTheEvent) {
  for (const auto& [program, status] : {std::pair{"no-such-program", 127}, {"/dev/null", 126}}) {
    output_of(cli({"create", "job"}));
    Command waiter(wait_for(1));
    await_waiter();
    const std::string reason = "`" + std::string(program) + "` could not be started: ";
    EXPECT_TRUE(exits(cli({"run", "job", "--", program}), status, reason));
    EXPECT_TRUE(exits(waiter.finish(), 1, reason));
  }
}

TEST_F(Stages, KillingTheRunItselfBreaksTheEvent) {
  Command run(gated_stage("gate", 0));
  ASSERT_TRUE(prints_soon(run, "up"));
  Command waiter(wait_for(1));
  await_waiter();
  run.process().kill();
  const CommandResult result = waiter.finish();
  EXPECT_TRUE(exits(result, 1, "ProducerLost"));
  EXPECT_TRUE(has(result.err, std::to_string(run.process().pid()) + " (evring, sh)"));
}

TEST_F(Stages, ASignalGoesToTheCommandWhichDecides) {
  Command graceful(stage("trap 'exit 0' TERM; echo up; while kill -0 $PPID; do sleep 0.01; done"));
  ASSERT_TRUE(prints_soon(graceful, "up"));
  graceful.process().send_signal(SIGTERM);
  EXPECT_TRUE(exits(graceful.finish(), 0));

  Command abrupt(gated_stage("gate", 0));
  ASSERT_TRUE(prints_soon(abrupt, "up"));
  Command waiter(wait_for(2));
  await_waiter();
  abrupt.process().send_signal(SIGTERM);
  EXPECT_TRUE(exits(abrupt.finish(), 128 + SIGTERM));
  EXPECT_TRUE(exits(waiter.finish(), 1, "was killed by signal 15 (Terminated)"));
}

TEST_F(Stages, TheCommandGetsItsWordsDescriptorsAndSignalsUnchanged) {
  const Words command = {
      "sh", "-c",    "cat; echo \"$@\" >&2; ls /proc/self/fd; grep SigBlk /proc/self/status",
      "sh", "[a,b]", "--help",
      "--", "wait"};
  const Words with_input = {"sh", "-c", "echo input | \"$@\"", "sh"};
  const std::string handle = json_value(output_of(cli({"create", "--json"})), "handle");
  const CommandResult alone = run_command(with_input + command);
  const CommandResult wrapped = run_command(
      with_input + cli_words({"run", "--handle", handle, "--socket", daemon_.socket(), "--"}) +
          command,
      {{"EVRING_SOCKET", path_of("nobody.sock")}});
  EXPECT_EQ(output_of(wrapped), alone.out);
  EXPECT_EQ(wrapped.err, "[a,b] --help -- wait\n");
  EXPECT_EQ(output_of(cli({"query", "--handle", handle})), "1 completed\n");
}

TEST_F(Stages, RecordNSaysThatNStagesHaveSucceeded) {
  Command slow(gated_stage("gate", 0));
  ASSERT_TRUE(prints_soon(slow, "up"));
  Command quick(stage("true"));
  await_waits(1);
  EXPECT_EQ(cli({"query", "job"}).out, "2 pending\n");
  open_gate("gate");
  EXPECT_EQ(output_of(run_command(wait_for(2))), "2 completed\n");
  EXPECT_TRUE(exits(slow.finish(), 0));
  EXPECT_TRUE(exits(quick.finish(), 0));
}

TEST_F(Stages, OneFailureReachesTheWaiterWhileOtherStagesRun) {
  Command slow(gated_stage("gate", 0));
  ASSERT_TRUE(prints_soon(slow, "up"));
  Command waiter(wait_for(2));
  await_waiter();
  EXPECT_TRUE(exits(run_command(stage("exit 4")), 4));
  EXPECT_TRUE(exits(waiter.finish(), 1, "exited with status 4"));
  open_gate("gate");
  EXPECT_TRUE(exits(slow.finish(), 1, "exited with status 4"));
}

TEST_F(Stages, OneTooManyBreaksTheEventAndLeavesNoWaiterHanging) {
  std::list<Command> running;
  while (running.size() < 32) {
    ASSERT_TRUE(prints_soon(
        running.emplace_back(stage("echo up; exec tail --pid $PPID -f /dev/null")), "up"));
  }
  Command waiter(wait_for(33));
  EXPECT_NE(run_command(stage("true")).exit_code, 0);
  EXPECT_NE(waiter.finish().err.find("more than 32 stages"), std::string::npos);
}

TEST_F(Stages, ARunInsideAnotherOnTheSameEventIsRefused) {
  const auto nested_on = [](const char* inner) {
    return cli(Words{"run", "job", "--"} + cli_words({"run", inner, "--", "true"}));
  };
  EXPECT_TRUE(exits(nested_on("other"), 0));
  EXPECT_TRUE(exits(nested_on("job"), 1, "inside another `evring run` on job"));
}

}  // namespace
}  // namespace evring::test
