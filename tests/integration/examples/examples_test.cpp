// The programs in examples/, run as a user would.
#include <gtest/gtest.h>

#include <filesystem>
#include <regex>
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

// The demo checks the tensors itself. The culprit must be the process that it killed.
void expect_recovery(std::vector<std::string> argv, const std::string& where) {
  const Daemon daemon;
  argv.front() = program_path(argv.front());
  const CommandResult result = run_command(argv);
  EXPECT_EQ(result.exit_code, 0) << result.err;
  const std::regex story(R"(Killing process (\d+)[^]*ProducerLost: .*culprit: pid \1 [^]*)"
                         "Received all 1000 on the " +
                         where);
  EXPECT_TRUE(std::regex_search(result.out, story)) << result.out;
}

TEST(Demo, RecoversOnTheHost) { expect_recovery({"evring-demo", "--host"}, "host"); }

TEST(Demo, RecoversOnWhateverTheMachineHas) {
  expect_recovery({"evring-demo"}, std::filesystem::exists("/dev/nvidiactl") ? "GPU" : "host");
}

// It needs nvcc to be built, and CUDA's runtime does not run on the simulated driver.
class Kernels : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(program_path("evring-kernels")) ||
        !std::filesystem::exists("/dev/nvidiactl")) {
      GTEST_SKIP() << "needs nvcc and an NVIDIA GPU";
    }
  }
};

TEST_F(Kernels, AddsUpWhatTheChildWrote) { expect_output({"evring-kernels"}, "the sum is 524800"); }

TEST_F(Kernels, IsReleasedWhenTheChildDies) {
  expect_output({"evring-kernels", "--crash"}, "the other process died");
}

}  // namespace
}  // namespace evring::test
