// The calls and switches that a language binding builds on.
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/support/errors.hpp"

namespace evring::test {
namespace {

using Bindings = WithDaemon;

std::atomic<int> interrupt_checks = 0;

TEST_F(Bindings, TheInterruptCheckEndsEveryKindOfBlockedCall) {
  in_child([] {
    Event event;
    const Event spinning =
        Event::from_ipc_handle(event.ipc_handle(), {.wait_policy = WaitPolicy::kSpin});
    // The first answer is no, so a call must go on and ask again.
    evring_set_interrupt_check([] { return ++interrupt_checks % 2 == 0; });
    EXPECT_EQ(error_of([&] { event.fence(1).synchronize(); }), "Timeout");
    EXPECT_EQ(error_of([&] { spinning.fence(1).synchronize(); }), "Timeout");
    EXPECT_EQ(error_of([&] { wait_any(std::array{event.fence(1), event.fence(2)}); }), "Timeout");
    EXPECT_EQ(error_of([&] { Event::open("absent", kForever); }), "NotFound");
    EXPECT_EQ(interrupt_checks, 8);

    evring_set_interrupt_check(nullptr);
    EXPECT_EQ(outcome(event.fence(1), kSeveralProbes), "pending");
    EXPECT_EQ(interrupt_checks, 8);
  });
}

TEST_F(Bindings, ASignalBringsTheCheckAtOnceAndItMayUseTheLibrary) {
  in_child([] {
    static Event event;
    std::signal(SIGUSR1, [](int) {});
    evring_set_interrupt_check([] { return event.record(kHost), false; });
    const std::jthread sender([waiter = pthread_self()](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        pthread_kill(waiter, SIGUSR1);
        std::this_thread::yield();
      }
    });
    // No wait lasts long enough for the periodic check.
    EXPECT_TRUE(
        eventually([] { return outcome(event.fence(1), kMoment) == "completed"; }, kPatience));
  });
}

TEST_F(Bindings, AChildOfTheInterruptCheckGetsAnErrorAndNoOutcome) {
  in_child([] {
    static Event event;
    static pid_t child = -1;
    evring_set_interrupt_check([] {
      child = fork();
      if (child != 0) {
        event.record(kHost);
      }
      return false;
    });
    const std::string result = outcome(event.fence(1));
    if (child == 0) {
      _exit(result == "InvalidArgument" ? 0 : 1);
    }
    EXPECT_EQ(result, "completed");
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  });
}

TEST_F(Bindings, PreparingToExitTellsACleanExitFromAFailure) {
  for (const int status : {0, 1}) {
    Child producer([&](Channel& parent) {
      const Event event({.producer = true});
      parent.send(event.ipc_handle());
      parent.await();
      evring_prepare_exit(1 - status);
      evring_prepare_exit(status);
      _exit(0);
    });
    in_child([&] {
      const Event event = receive_event(producer);
      producer.notify();
      EXPECT_EQ(outcome(event.fence(1)), status == 0 ? "ProducerClosed" : "ProducerLost");
    });
  }
}

TEST_F(Bindings, AnyHolderRelabelsAnEventAndItKeepsItsGroup) {
  in_child([] {
    const Event event({.group = "job", .label = "old"});
    Event::from_ipc_handle(event.ipc_handle()).set_label("new");
    EXPECT_STREQ(event.info().label, "new");
    EXPECT_STREQ(event.info().group, "job");
    EXPECT_REFUSED(Event().set_label("a\nb"), EVRING_INVALID_ARGUMENT, "label");
  });
}

TEST_F(Bindings, ALabelDoesNotBringBackTheGroupOfTheRingsLastEvent) {
  in_child([] {
    for (int i = 0; i < 256; ++i) {
      const Event grouped({.group = "job"});
    }
    Event event;
    event.set_label("late");
    EXPECT_STREQ(event.info().group, "");
  });
}

using GpuBindings = Conformance;

TEST_P(GpuBindings, AContextIsSeenOnlyOnceThereIsOne) {
  in_child([&] {
    EXPECT_FALSE(evring_has_gpu_context());
    if (!on_hip()) {
      load_driver();
      EXPECT_FALSE(evring_has_gpu_context());
      EXPECT_GT(device_count(EVRING_BACKEND_CUDA), 0);
      EXPECT_FALSE(evring_has_gpu_context());
    }
    new_stream();
    EXPECT_TRUE(evring_has_gpu_context());
    std::jthread([] { EXPECT_TRUE(evring_has_gpu_context()); }).join();
  });
}

TEST_P(GpuBindings, TheSwitchMakesAWaitAheadBlockTheHost) {
  in_child([&] {
    test::apply({{"EVRING_NO_WAIT_AHEAD", "1"}});
    TestStream& stream = new_stream();
    Event event;
    EXPECT_REFUSED(stream.wait_ahead(event.fence(1), kMoment), EVRING_TIMEOUT, "has not been made");
    stream.wait_ahead(event.record(kHost));
    stream.synchronize();
  });
  in_child([] {
    test::apply({{"EVRING_NO_WAIT_AHEAD", "yes"}});
    EXPECT_REFUSED(Event(), EVRING_INVALID_ARGUMENT, "EVRING_NO_WAIT_AHEAD must be 0 or 1");
  });
}

EVRING_ON_GPU_BACKENDS(GpuBindings);

}  // namespace
}  // namespace evring::test
