// The programs in examples/, run as a user would.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/daemon.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace evring::test {
namespace {

void expect_output(std::vector<std::string> argv, const std::string& text) {
  const Daemon daemon;
  argv.front() = program_path(argv.front());
  const CommandResult result = run_command(argv);
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_NE(result.out.find(text), std::string::npos) << result.out;
}

TEST(Hello, SeesThePromiseKept) { expect_output({"evring-hello"}, "the child kept its promise"); }

TEST(Hello, SeesTheChildDie) { expect_output({"evring-hello", "--crash"}, "the child died"); }

TEST(Demo, PassesCheckedBuffersOnTheHost) {
  expect_output({"evring-demo", "--host"}, "on the host, and checked every word");
}

TEST(Demo, PassesCheckedBuffersOnWhateverTheMachineHas) {
  expect_output({"evring-demo"}, "checked every word");
}

}  // namespace
}  // namespace evring::test
