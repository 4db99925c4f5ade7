// Event::expect_producer(): workers that end, or do not, before they have declared themselves.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <list>

#include "tests/integration/failure/fixture.hpp"
#include "tests/support/container.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/posix.hpp"

namespace evring::test {
namespace {

// It never touches the library, and exits with the status that it is sent.
Peer stranger() {
  return Peer([](Channel& parent) {
    prctl(PR_SET_NAME, "a (worker)");
    parent.notify();
    _exit(parent.receive<int>());
  });
}

// Once told to, it produces one record and closes. It lives on.
Child::Body late_producer_of(Event& event) {
  return [&event](Channel& parent) {
    parent.await();
    event.declare_producer();
    event.record(kHost);
    event.close();
    stand_by(parent);
  };
}

void let_run(const Child& worker) {
  worker.notify();
  worker.await();
}

void await_zombie(const Child& child) {
  siginfo_t ignored{};
  checked(waitid(P_PID, child.pid(), &ignored, WEXITED | WNOWAIT), "waitid");
}

int open_pidfds() {
  int count = 0;
  for (const auto& fd : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_since;
    count += read_symlink(fd, closed_since).string().find("pidfd") != std::string::npos ? 1 : 0;
  }
  return count;
}

// Returns once this process expects no more than so many workers.
void await_expected(int count) {
  ASSERT_TRUE(eventually([&] { return open_pidfds() == count; }));
}

ISOLATED_TEST(Expecting, AWorkerThatFailsFirstIsTheCulpritAndIsNotReaped) {
  const Daemon daemon;
  Event event;
  Peer worker = stranger();
  event.expect_producer(worker.pid());
  EXPECT_TRUE(is_intact(daemon, event));
  worker.send(3);
  const Broken broken = failure_of(event.fence(1));
  EXPECT_EQ(broken.status(), EVRING_PRODUCER_LOST);
  EXPECT_EQ(broken.culprit().pid, worker.pid());
  EXPECT_EQ(broken.culprit().command, "a (worker)");
  EXPECT_EQ(worker.wait(), 3);
}

ISOLATED_TEST(Expecting, OnlyAStatusOfZeroCloses) {
  const Daemon daemon;
  Event finished;
  Event killed;
  const Peer finisher = stranger();
  Peer victim = stranger();
  finished.expect_producer(finisher.pid());
  killed.expect_producer(victim.pid());
  finisher.send(0);
  victim.kill();
  EXPECT_EQ(verdict_of(finished.fence(1)), closed(finisher.pid()));
  EXPECT_EQ(verdict_of(killed.fence(1)), lost(victim.pid()));
}

ISOLATED_TEST(Expecting, TheStatusOfAReapedWorkerCountsWhereTheKernelKeepsIt) {
  utsname system{};
  uname(&system);
  const bool is_kept = strverscmp(system.release, "6.15") >= 0;
  const Daemon daemon;
  Event event;
  Peer worker = stranger();
  const Peer launcher([&](Channel& parent) {
    event.expect_producer(worker.pid());
    stand_by(parent);
  });
  launcher.suspend();
  worker.send(0);
  worker.join();
  launcher.resume();
  EXPECT_EQ(verdict_of(event.fence(1)), is_kept ? closed(worker.pid()) : lost(worker.pid()));
}

ISOLATED_TEST(Expecting, AWorkerThatHasEndedAlreadyBreaksTheEventToo) {
  const Daemon daemon;
  Peer worker = stranger();
  worker.send(0);
  await_zombie(worker);
  Event of_zombie;
  of_zombie.expect_producer(worker.pid());
  worker.join();
  Event of_nobody;
  of_nobody.expect_producer(worker.pid());
  EXPECT_EQ(verdict_of(of_zombie.fence(1)), closed(worker.pid()));
  EXPECT_EQ(verdict_of(of_nobody.fence(1)), lost(worker.pid()));
}

ISOLATED_TEST(Expecting, RecordsMadeSoFarFinishFirst) {
  const Daemon daemon;
  Event event;
  Promise promise = event.begin();
  Peer worker = stranger();
  event.expect_producer(worker.pid());
  worker.kill();
  await_expected(0);
  EXPECT_TRUE(is_intact(daemon, event));
  promise.complete();
  EXPECT_EQ(verdict_of(event.fence(2)), lost(worker.pid()));
}

ISOLATED_TEST(Expecting, AWorkerThatHasDeclaredItselfAnswersForItself) {
  const Daemon daemon;
  Event event;
  Peer worker([&](Channel& parent) {
    set_label("rank 1");
    parent.notify();
    parent.await();
    event.declare_producer();
    stand_by(parent);
  });
  event.expect_producer(worker.pid());
  let_run(worker);
  await_expected(0);
  EXPECT_TRUE(is_intact(daemon, event));
  worker.kill();
  EXPECT_EQ(failure_of(event.fence(1)).culprit().label, "rank 1");
}

ISOLATED_TEST(Expecting, AWorkersCloseCountsWhileItLivesAndNoOtherDoes) {
  const Daemon daemon;
  Event event;
  const Child other(late_producer_of(event));
  const Child worker(late_producer_of(event));
  event.expect_producer(worker.pid());
  let_run(other);
  EXPECT_TRUE(is_intact(daemon, event));
  let_run(worker);
  EXPECT_EQ(verdict_of(event.fence(2)), kCompleted);
  EXPECT_EQ(verdict_of(event.fence(3)), closed(worker.pid()));
}

ISOLATED_TEST(Expecting, WorkersThatAllComeAndGoBetweenTwoLooksAreAllSeen) {
  const Daemon daemon;
  Event event;
  std::list<Child> workers;
  while (workers.size() < 8) {
    workers.emplace_back(late_producer_of(event));
  }
  const Peer launcher([&](Channel& parent) {
    for (const Child& worker : workers) {
      event.expect_producer(worker.pid());
    }
    stand_by(parent);
  });
  launcher.suspend();
  for (const Child& worker : workers) {
    let_run(worker);
  }
  launcher.resume();
  EXPECT_EQ(verdict_of(event.fence(9)), closed(workers.back().pid()));
}

ISOLATED_TEST(Expecting, AWorkerIsNotTakenForTheLeaverWhoseSlotItHas) {
  const Daemon daemon;
  Event event({.producer = true});
  in_child([&] {
    event.declare_producer();
    event.close();
  });
  settle(daemon);
  const Peer worker([](Channel& parent) {
    attach();
    stand_by(parent);
  });
  event.expect_producer(worker.pid());
  EXPECT_EQ(open_pidfds(), 1);
}

ISOLATED_TEST(Expecting, AWorkersChildMayDeclareInItsPlace) {
  const Daemon daemon;
  Event event;
  const Child wrapper([&](Channel& parent) {
    const Child program(late_producer_of(event));
    parent.send(program.pid());
    parent.await();
    let_run(program);
    sleep_until_killed();
  });
  const auto program = wrapper.receive<pid_t>();
  event.expect_producer(wrapper.pid());
  wrapper.notify();
  EXPECT_EQ(verdict_of(event.fence(2)), closed(program));
}

ISOLATED_TEST(Expecting, ACleanExitDoesNotHideAProducerThatWasLostMeanwhile) {
  const Daemon daemon;
  Event event;
  const Peer wrapper = stranger();
  event.expect_producer(wrapper.pid());
  Peer producer = producer_of(event);
  producer.kill();
  settle(daemon);
  wrapper.send(0);
  EXPECT_EQ(verdict_of(event.fence(1)), lost(producer.pid()));
}

ISOLATED_TEST(Producers, TheLastOnesCloseDoesNotHideAnEarlierOnesDeath) {
  const Daemon daemon;
  Event survivor({.producer = true});
  const Fence next = survivor.fence(1);
  Child victim([&](Channel& parent) {
    const Event event = Event::from_ipc_handle(survivor.ipc_handle(), {.producer = true});
    parent.notify();
    sleep_until_killed();
  });
  victim.await();
  victim.kill();
  EXPECT_TRUE(is_intact(daemon, survivor));
  survivor.close();
  EXPECT_EQ(verdict_of(next), lost(victim.pid()));
}

ISOLATED_TEST(Expecting, ItOutlivesTheCallersEventButNotTheWorkerOrABreak) {
  const Daemon daemon;
  Peer worker = stranger();
  Event({.name = "aborted"}).expect_producer(worker.pid());
  Event({.name = "lost"}).expect_producer(worker.pid());
  const Handle handle = Event::open("lost").ipc_handle();
  Event::open("aborted").abort("enough");
  await_expected(1);
  worker.kill();
  await_expected(0);
  const shm::Arena arena = fetch_arena(daemon, handle);
  EXPECT_TRUE(eventually([&] { return census_of(arena) == Census{.clients = 1}; }));
  EXPECT_THROW(Event::open("lost"), NotFound);
}

ISOLATED_TEST(Expecting, ACallerThatExitsCleanlyMeanwhileIsLost) {
  const Daemon daemon;
  Event event;
  const Peer worker = stranger();
  const Child launcher([&] {
    event.expect_producer(worker.pid());
    exit_normally();
  });
  EXPECT_EQ(verdict_of(event.fence(1)), lost(launcher.pid()));
}

ISOLATED_TEST(Expecting, AForkedChildInheritsNothingOfIt) {
  const Daemon daemon;
  Event event;
  Peer worker = stranger();
  event.expect_producer(worker.pid());
  EXPECT_EQ(open_pidfds(), 1);
  in_child([&] {
    EXPECT_EQ(open_pidfds(), 0);
    EXPECT_TRUE(event.query());
    exit_normally();
  });
  EXPECT_TRUE(is_intact(daemon, event));
  worker.kill();
  EXPECT_EQ(verdict_of(event.fence(1)), lost(worker.pid()));
}

ISOLATED_TEST(Expecting, ItWorksWhileFencesAreWatchedAndTheDaemonRestarts) {
  Daemon daemon;
  Event event;
  Peer worker = stranger();
  event.fence(1).on_done([](const std::exception_ptr&) {});
  event.expect_producer(worker.pid());
  daemon.kill();
  worker.kill();
  await_expected(0);
  daemon.start();
  EXPECT_EQ(verdict_of(event.fence(1)), lost(worker.pid()));
}

ISOLATED_TEST(Expecting, ItWorksInAContainerWithoutProc) {
  if (!may_unshare(kNamespaces)) {
    GTEST_SKIP() << "making namespaces needs CAP_SYS_ADMIN";
  }
  const Daemon daemon;
  Container(daemon, [](Channel&) {
    Event produced;
    Event deserted;
    Child worker(late_producer_of(produced));
    produced.expect_producer(worker.pid());
    deserted.expect_producer(worker.pid());
    let_run(worker);
    EXPECT_EQ(verdict_of(produced.fence(2)).status, EVRING_PRODUCER_CLOSED);
    worker.kill();
    EXPECT_EQ(verdict_of(deserted.fence(1)), lost(worker.pid()));
  }).join();
}

ISOLATED_TEST(Expecting, ItWorksOnAKernelWithoutPidfds) {
  const Daemon daemon;
  auto filter = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program = {filter.size(), filter.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    GTEST_SKIP() << "seccomp filters are refused here";
  }
  Event event;
  const Peer worker = stranger();
  event.expect_producer(worker.pid());
  EXPECT_EQ(open_pidfds(), 0);
  EXPECT_TRUE(is_intact(daemon, event));
  worker.send(0);
  EXPECT_EQ(verdict_of(event.fence(1)), closed(worker.pid()));
}

ISOLATED_TEST(Expecting, TheCallerItselfIsSimplyAProducer) {
  const Daemon daemon;
  Event event;
  const Fence first = event.fence(1);
  event.expect_producer(getpid());
  event.close();
  EXPECT_EQ(verdict_of(first), closed(getpid()));
}

ISOLATED_TEST(Expecting, BadInputIsRefusedAndBreaksNothing) {
  const Daemon daemon;
  Event event;
  EXPECT_REFUSED(event.expect_producer(0), EVRING_INVALID_ARGUMENT, "must be positive");
  EXPECT_REFUSED(event.expect_producer(-1), EVRING_INVALID_ARGUMENT, "must be positive");
  std::jthread([&] {
    EXPECT_REFUSED(event.expect_producer(gettid()), EVRING_INVALID_ARGUMENT, "of a thread");
  }).join();
  EXPECT_REFUSED(Event({.local = true}).expect_producer(getppid()), EVRING_INVALID_ARGUMENT,
                 "this process alone");
  EXPECT_EQ(evring_event_expect_producer(nullptr, getppid()), EVRING_INVALID_ARGUMENT);
  EXPECT_TRUE(is_intact(daemon, event));
}

}  // namespace
}  // namespace evring::test
