// The ways in which a record is lost that only a GPU has.
#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <tuple>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/integration/conformance/witness.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/footprint.hpp"

namespace evring::test {
namespace {

// How long a real driver gets to show a behaviour that it does not promise.
constexpr std::chrono::seconds kDriversChance{2};

using CudaFaults = Conformance;

TEST_P(CudaFaults, AGpuThatCannotMapHostMemoryIsUnsupportedAndBreaksNothing) {
  if (on_real_gpu()) {
    GTEST_SKIP() << "needs the simulated driver, in place of confidential computing";
  }
  in_child([&] {
    cuda::Stream stream(primary_context());
    test::apply({{"EVRING_SIM_CONFIDENTIAL", "1"}});
    Event event;
    EXPECT_REFUSED(stream.record(event), EVRING_UNSUPPORTED, "confidential computing");
    EXPECT_EQ(outcome(event.record(kHost)), "completed");
  });
}

TEST_P(CudaFaults, TheLibrarysThreadsRestWithoutWorkAndStillFindTheNextFault) {
  in_child([&] {
    cuda::Stream stream(primary_context());
    cuda::Stream other(primary_context());
    Event event;
    expect_hand_over(stream, other, event, *board_);
    EXPECT_TRUE(comes_to_rest(getpid(), "evring-"));
    stream.hold(board_->second_gate);
    stream.fail_assertion();
    const Fence lost = stream.record(event);
    board_->second_gate.open();
    EXPECT_EQ(outcome(lost), "DeviceError");
  });
}

TEST_P(CudaFaults, ADeviceSideAssertReleasesAStreamOfAnotherProcess) {
  Child recorder([&](Channel& parent) {
    cuda::Stream stream(primary_context());
    Event event;
    const Fence earlier = stream.record(event);
    EXPECT_EQ(outcome(earlier), "completed");
    stream.hold(board_->gate);
    stream.fail_assertion();
    const Fence lost = stream.record(event);
    parent.send(event.ipc_handle());

    EXPECT_EQ(outcome(lost), "DeviceError");
    EXPECT_EQ(outcome_now(earlier), "completed");
    Event fresh;
    EXPECT_EQ(error_of([&] { stream.record(fresh).synchronize(kPatience); }), "DeviceError");
  });
  Child waiter([&](Channel& parent) { witness_release(parent, new_stream(), *board_); });
  relay_handle(recorder, waiter);
  waiter.await();
  board_->gate.open();
  const Testimony seen = hear(waiter);
  EXPECT_EQ(seen.outcome, "DeviceError");
  EXPECT_EQ(seen.culprit, recorder.pid());
  waiter.join();
  recorder.join();
}

TEST_P(CudaFaults, DestroyingTheRecordersContextReleasesAStreamOfAnotherProcess) {
  Child recorder([&](Channel& parent) {
    load_driver();
    cuda::Context context(board_, 0, cuda::Context::Kind::kCreated);
    cuda::Stream stream(context);
    Event event;
    record_behind_gate(stream, event, *board_);
    parent.send(event.ipc_handle());
    parent.await();
    context.destroy();
    parent.notify();
    // A new context is likely to get the old one's address.
    const cuda::Context successor(board_, 0, cuda::Context::Kind::kCreated);
    parent.await();
  });
  Child waiter([&](Channel& parent) { witness_release(parent, new_stream(), *board_); });
  relay_handle(recorder, waiter);
  waiter.await();
  recorder.notify();

  // A driver may let the context's work finish first, and then the record is not lost at all.
  const bool driver_waits = on_real_gpu() && !recorder.readable(kDriversChance);
  if (driver_waits) {
    board_->gate.open();
  }
  const Testimony seen = hear(waiter);
  if (driver_waits && seen.outcome == "completed") {
    EXPECT_TRUE(seen.data_was_ready);
  } else {
    EXPECT_EQ(seen.outcome, "DeviceError");
    EXPECT_EQ(seen.culprit, recorder.pid());
  }
  RecordProperty("destruction_waited_for_work", driver_waits ? "yes" : "no");
  waiter.join();
  recorder.await();
  recorder.notify();
  recorder.join();
}

// Keeps its dead parent's context, and so its GPU work, alive until the test ends.
[[noreturn]] void haunt(const Channel& test) noexcept {
  test.await();
  if (cuda::is_simulated()) {
    reinterpret_cast<void (*)()>(cuda::symbol("evring_sim_run_orphaned_work"))();
  }
  std::ignore = test.readable(kHangGuard);
  _exit(0);
}

TEST_P(CudaFaults, ALivingChildHidesNoDeathAndTheDeadRecordersLateWritesMisleadNobody) {
  Child waiter(
      [&](Channel& parent) { witness_late_writes(parent, new_stream(), *board_, "ProducerLost"); });
  Child recorder([&](Channel& parent) {
    TestStream& stream = new_stream();
    Event first = receive_event(parent);
    Event second = receive_event(parent);
    record_late(stream, first, second, *board_);
    if (checked(fork(), "fork") == 0) {
      haunt(parent);
    }
    parent.notify();
    sleep_until_killed();
  });
  relay_handle(waiter, recorder);
  relay_handle(waiter, recorder);
  recorder.await();
  waiter.notify();
  waiter.await();
  recorder.kill();
  waiter.await();

  board_->gate.open();
  recorder.notify();  // Read by its child.
  const bool landed = eventually([&] { return board_->payload.holds(2); },
                                 on_real_gpu() ? kDriversChance : kPatience);
  waiter.notify();
  waiter.join();
  if (on_real_gpu() && !landed) {
    GTEST_SKIP() << "the death was seen, but this driver drops a dead process's work";
  }
  EXPECT_TRUE(landed);
}

TEST_P(CudaFaults, TheLazyLoadingDeadlockEndsAtItsDeadline) {
  Child consumer([&](Channel& parent) {
    TestStream& stream = new_stream();
    const Event event;
    parent.send(event.ipc_handle());
    parent.await();
    const Fence fence = event.fence(1);
    stream.wait_ahead(fence, std::chrono::milliseconds(500));
    stream.check(1);
    primary_context().load_kernels();
    parent.notify();  // The reply that the producer needs before it records.

    EXPECT_EQ(outcome_now(fence), "Aborted");
    stream.synchronize();
    EXPECT_EQ(board_->payload.mismatches, 1U);
  });
  Child producer([](Channel& parent) {
    Event event = receive_event(parent, {.producer = true});
    parent.notify();
    parent.await();
    EXPECT_EQ(error_of([&] { event.record(kHost); }), "Aborted");
  });
  relay_handle(consumer, producer);
  producer.await();
  consumer.notify();
  consumer.await(kPatience);
  producer.notify();
  producer.join();
  consumer.join();
}

EVRING_ON_CUDA_BACKENDS(CudaFaults);

}  // namespace
}  // namespace evring::test
