// Nearly every assertion runs in a Child, so a Child that lost failures would pass everything.
#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <csignal>
#include <stdexcept>
#include <string>

#include "tests/support/child.hpp"
#include "tests/support/process.hpp"

namespace evring::test {
namespace {

void fail() { ADD_FAILURE() << "planted"; }

TEST(Child, FailureReachesTheParent) {
  Child child(fail);
  EXPECT_NONFATAL_FAILURE(child.join(), "planted");
}

TEST(Child, GrandchildsFailureReachesTheParent) {
  Child child([] { in_child(fail); });
  EXPECT_NONFATAL_FAILURE(child.join(), "planted");
}

TEST(Child, ExceptionReachesTheParent) {
  Child child([] { throw std::runtime_error("planted"); });
  EXPECT_NONFATAL_FAILURE(child.join(), "planted");
}

TEST(Child, FailureSurvivesAKill) {
  Child child([](Channel& parent) {
    fail();
    parent.notify();
    sleep_until_killed();
  });
  child.await();
  EXPECT_NONFATAL_FAILURE(child.kill(), "planted");
}

TEST(Child, CrashFailsTheJoin) {
  Child child([] { std::raise(SIGKILL); });
  EXPECT_NONFATAL_FAILURE(child.join(), "137");
}

TEST(Child, ExchangesValuesAndTextUntilItEnds) {
  Child child([](Channel& parent) { parent.send(std::string(parent.receive<int>(), 'x')); });
  child.send(3);
  EXPECT_EQ(child.receive<std::string>(), "xxx");
  EXPECT_THROW(child.await(), std::runtime_error);
  child.join();
}

TEST(Command, ReportsItsStatusAndOutput) {
  const CommandResult result =
      run_command({"sh", "-c", "echo $WORD; echo err >&2; exit 3"}, {{"WORD", "out"}});
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(result.out, "out\n");
  EXPECT_EQ(result.err, "err\n");
}

}  // namespace
}  // namespace evring::test
