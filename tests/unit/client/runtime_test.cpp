#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <latch>

#include "client/runtime/expected_producers.hpp"
#include "client/runtime/maintenance_thread.hpp"
#include "tests/unit/client/fixture.hpp"

namespace evring::client::test {
namespace {

using RuntimeParts = Parts;

TEST_F(RuntimeParts, AFaultIsFoundWhileACallbackBlocks) {
  auto& callbacks = make_for_good<WatcherThread>("callbacks");
  auto& may_return = make_for_good<std::latch>(1);
  auto& order = make_for_good<std::atomic<int>>(0);
  callbacks.start();
  callbacks.post([&] {
    may_return.wait();
    order = 1;
  });
  callbacks.post([&] { order = order * 10 + 2; });

  auto& maintenance = make_for_good<MaintenanceThread>(
      sessions_, make_for_good<StreamGuard>(sessions_, make_for_good<Watcher>()),
      make_for_good<FaultDetector>(sessions_));
  maintenance.start();
  Hold& lost = new_event();
  Hold& elsewhere = new_event();
  make_record(lost, &context_);
  make_record(elsewhere, &make_for_good<FakeContext>());
  maintenance.rouse();
  context_.fail();
  ASSERT_TRUE(eventually([&] { return lost.ring->cause != 0; }));
  maintenance.stop();
  EXPECT_EQ(shm::report_of(lost.ring).cause, base::Code::kDeviceError);
  EXPECT_EQ(elsewhere.ring->cause, 0U);

  may_return.count_down();
  EXPECT_TRUE(eventually([&] { return order == 12; }));
}

TEST_F(RuntimeParts, AStandInLeavesInTheNameOfAWorkerThatIsKilled) {
  std::string program = "sleep";
  std::string seconds = "600";
  const std::array<char*, 3> arguments{program.data(), seconds.data(), nullptr};
  pid_t worker = 0;
  ASSERT_EQ(posix_spawnp(&worker, "sleep", nullptr, nullptr, arguments.data(), environ), 0);
  Hold& event = new_event();
  make_for_good<ExpectedProducers>().add(event, worker);
  EXPECT_FALSE(event.ring.producers().empty());

  kill(worker, SIGKILL);
  EXPECT_TRUE(eventually([&] { return event.ring.producers().empty(); }));
  const shm::Report report = shm::departure_report(event.ring);
  EXPECT_EQ(report.cause, base::Code::kProducerLost);
  EXPECT_EQ(report.culprit.pid, worker);
  waitpid(worker, nullptr, 0);
}

}  // namespace
}  // namespace evring::client::test
