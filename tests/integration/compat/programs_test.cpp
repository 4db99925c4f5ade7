// Programs that were built against the release run on the current library. Each also runs on the
// released library, which shows that it asks for nothing more than the release did.
#include <gtest/gtest.h>

#include <filesystem>
#include <list>
#include <string>

#include "tests/integration/compat/stages.hpp"

namespace evring::test {
namespace {

class ReleasedProgram : public AtEachStage {};
EVRING_AT_EACH_STAGE(ReleasedProgram);

TEST_P(ReleasedProgram, InCRuns) {
  for (const Version library : {Version::kReleased, Version::kCurrent}) {
    const CommandResult result = run_command({program_path("compat-c")}, running_on(library));
    EXPECT_EQ(result.exit_code, 0) << result.err;
    EXPECT_EQ(result.out, number_of(library) + "\n");
    ASSERT_TRUE(eventually([&] { return deployment().status().names() == 0; }));
  }
}

TEST_P(ReleasedProgram, InCppQueriesInline) {
  for (const Version library : {Version::kReleased, Version::kCurrent}) {
    SCOPED_TRACE(number_of(library));
    Puppet program(library, "program");
    program.run({"create", "step"});
    program.run({"record", "step"});
    EXPECT_EQ(program.ask({"query-latest", "step"}), "completed");

    program.run({"promise", "step"});
    EXPECT_EQ(program.ask({"query-latest", "step"}), "pending");
    EXPECT_EQ(program.ask({"query", "step", "2"}), "pending");

    program.run({"abort", "step", "no data"});
    const std::string aborted = program.blamed_for("Aborted") + ": no data";
    EXPECT_EQ(program.ask({"wait", "step", "2"}), aborted);
    EXPECT_EQ(program.ask({"query-latest", "step"}), aborted);
    EXPECT_EQ(program.ask({"query", "step", "2"}), aborted);
    EXPECT_EQ(program.ask({"query", "step", "1"}), "completed");
  }
}

// Whether compat-stream gets as far as its first line.
bool has_started_waiting(Command& waiter) {
  return eventually([&] { return !waiter.out().empty() || !waiter.process().running(); }) &&
         !waiter.out().empty();
}

TEST_P(ReleasedProgram, ThatChecksItsFenceKeepsAUsableStreamWhenTheRecorderIsKilled) {
  const std::string program = program_path("compat-stream");
  if (!std::filesystem::exists(program)) {
    GTEST_SKIP() << "the CUDA back end was left out";
  }
  for (const Version library : {Version::kReleased, Version::kCurrent}) {
    if (library == Version::kCurrent && GetParam() == Stage::kOldDaemon) {
      continue;  // See the next test.
    }
    Puppet recorder(Version::kReleased, "recorder");
    recorder.run({"create", "data"});
    recorder.run({"promise", "data"});

    std::list<Command> waiters;
    for (const char* way : {"latest", "fence", "ahead", "batch"}) {
      for (const char* order : {"check-first", "synchronize-first"}) {
        waiters.emplace_back(Puppet::Words{program, "data", way, order}, running_on(library));
      }
    }
    for (Command& waiter : waiters) {
      ASSERT_TRUE(has_started_waiting(waiter)) << waiter.err();
    }
    recorder.kill();

    for (int index = 0; Command & waiter : waiters) {
      SCOPED_TRACE(testing::Message() << "waiter " << index++);
      const CommandResult result = waiter.finish();
      EXPECT_EQ(result.exit_code, 0);
      EXPECT_EQ(result.out, number_of(library) + " waits\nlost recorder\nthe stream works\n");
      EXPECT_EQ(result.err, "");
    }
  }
}

class NewLibraryOnOldDaemon : public NeedsRelease {};

// That daemon would let the stream run on after a failure, whether or not anybody checks.
TEST_F(NewLibraryOnOldDaemon, RefusesAPendingStreamWaitWithARemedyThatWorks) {
  const Puppet::Words waiter = {program_path("compat-stream"), "data", "fence", "check-first"};
  if (!std::filesystem::exists(waiter.front())) {
    GTEST_SKIP() << "the CUDA back end was left out";
  }
  Deployment deployment(Version::kReleased);
  Puppet recorder(Version::kReleased, "recorder");
  recorder.run({"create", "data"});
  recorder.run({"promise", "data"});
  const CommandResult refused = run_command(waiter, running_on(Version::kCurrent));
  EXPECT_EQ(refused.exit_code, 1);
  EXPECT_NE(refused.err.find("upgrade the daemon"), std::string::npos) << refused.err;

  deployment.upgrade();
  Command accepted(waiter, running_on(Version::kCurrent));
  ASSERT_TRUE(has_started_waiting(accepted)) << accepted.err();
  recorder.run({"complete", "data"});
  EXPECT_EQ(accepted.finish().out,
            number_of(Version::kCurrent) + " waits\ncompleted\nthe stream works\n");
}

}  // namespace
}  // namespace evring::test
