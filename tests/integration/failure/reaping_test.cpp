// Deaths in which the memory goes first, as under the OOM killer, earlyoom or systemd-oomd.
#include <sched.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/fd.hpp"
#include "tests/integration/failure/fixture.hpp"
#include "tests/support/posix.hpp"

namespace evring::test {
namespace {

constexpr long kProcessMrelease = 448;  // On every architecture; older headers lack it.

void stay_on_this_core() {
  cpu_set_t cores{};
  CPU_SET(checked(sched_getcpu(), "sched_getcpu"), &cores);
  checked(sched_setaffinity(0, sizeof cores, &cores), "sched_setaffinity");
}

ISOLATED_TEST(Reaping, ADeathIsNoticedAlthoughPrivateMemoryIsTakenFirst) {
  if (syscall(kProcessMrelease, -1, 0) != 0 && errno != EBADF) {
    GTEST_SKIP() << "process_mrelease needs Linux 5.15";
  }
  const Daemon daemon;
  // A batch thread that is woken on the killer's core waits its turn, so the reaping comes first.
  stay_on_this_core();
  for (int round = 0; round < 20; ++round) {
    Event event;
    Peer recorder([&](Channel& parent) {
      const sched_param none{};
      checked(sched_setscheduler(0, SCHED_BATCH, &none), "sched_setscheduler");
      const Promise promise = event.begin();
      stand_by(parent);
    });
    const base::UniqueFd pidfd(
        static_cast<int>(checked(syscall(SYS_pidfd_open, recorder.pid(), 0), "pidfd_open")));
    recorder.process().send_signal(SIGKILL);
    syscall(kProcessMrelease, pidfd.get(), 0);
    recorder.wait();
    ASSERT_FALSE(is_intact(daemon, event)) << "round " << round;
    EXPECT_EQ(verdict_of(event.fence(1)), lost(recorder.pid()));
  }
}

}  // namespace
}  // namespace evring::test
