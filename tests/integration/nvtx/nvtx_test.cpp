// The library looks for a profiler when it is loaded, so these tests run a program.
#include <gtest/gtest.h>

#include <filesystem>
#include <optional>
#include <string>

#include "tests/support/daemon.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace evring::test {
namespace {

std::string output_under(const std::optional<std::string>& profiler) {
  const Daemon daemon;
  const CommandResult result =
      run_command({program_path("nvtx_subject")}, {{"NVTX_INJECTION64_PATH", profiler}});
  EXPECT_EQ(result.exit_code, 0) << result.err;
  return result.out;
}

TEST(Nvtx, AProfilerSeesARangeAroundEachCallThatBlocks) {
  const std::string profiler = library_path("sim/libnvtx_profiler.so");
  if (!std::filesystem::exists(profiler)) {
    GTEST_SKIP() << "needs a build with the nvtx3 headers";
  }
  EXPECT_EQ(output_under(profiler),
            "record returns\n"
            "synchronize returns\n"
            "synchronize [evring: evring synchronize]times out\n"
            "wait_any [evring: evring wait for many]times out\n"
            "flush [evring: evring flush]returns\n");
}

TEST(Nvtx, AProfilerThatCannotBeLoadedChangesNothing) {
  const TempDir empty;
  EXPECT_EQ(output_under(empty / "absent.so"), output_under(std::nullopt));
}

}  // namespace
}  // namespace evring::test
