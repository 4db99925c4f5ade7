// Several devices, and processes that see other devices or none.
#include <gtest/gtest.h>

#include <cstring>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::test {
namespace {

void show_devices(const char* list) { test::apply({{"CUDA_VISIBLE_DEVICES", list}}); }

bool has_device(const Event& event, const CUuuid& uuid) {
  const EventInfo info = event.info();
  return info.device.kind == EVRING_BACKEND_CUDA &&
         std::memcmp(info.device_uuid, uuid.bytes, sizeof uuid.bytes) == 0;
}

class CudaDevices : public Conformance {
 protected:
  // A child's body: sends an event with a record behind the gate, and its device's UUID.
  void record_on_device_0(const Channel& parent) {
    Event event;
    record_behind_gate(new_stream(), event, *board_);
    parent.send(event.ipc_handle());
    parent.send(cuda::device_uuid(0));
    sleep_until_killed();
  }

  void expect_wait_on_host(const Event& event) {
    EXPECT_FALSE(event.query());
    EXPECT_TRUE(stays_pending(event.fence()));
    board_->gate.open();
    event.wait(kHost);
    EXPECT_TRUE(board_->payload.holds(1));
  }
};

TEST_P(CudaDevices, AHostWaiterNeverLoadsTheDriver) {
  Child recorder([&](Channel& parent) { record_on_device_0(parent); });
  const auto handle = recorder.receive<Handle>();
  in_child([&] {
    // The simulated driver is found only once it is loaded, so there the question is whether the
    // library starts it.
    if (!on_real_gpu()) {
      load_driver();
    }
    Event event = Event::from_ipc_handle(handle);
    expect_wait_on_host(event);
    event.record(kHost);
    EXPECT_EQ(cuda::is_loaded(), !on_real_gpu());
    load_driver();
    int count = 0;
    EXPECT_EQ(EVRING_CUDA_FUNCTION(cuDeviceGetCount)(&count), CUDA_ERROR_NOT_INITIALIZED);
  });
}

TEST_P(CudaDevices, AProcessThatSeesNoDeviceCanWaitAndNameTheDevice) {
  Child recorder([&](Channel& parent) { record_on_device_0(parent); });
  const auto handle = recorder.receive<Handle>();
  const auto uuid = recorder.receive<CUuuid>();
  in_child([&] {
    show_devices("");
    load_driver();
    Event event = Event::from_ipc_handle(handle);
    EXPECT_EQ(device_count(EVRING_BACKEND_CUDA), 0);
    EXPECT_TRUE(has_device(event, uuid));
    EXPECT_EQ(event.info().device.ordinal, -1);
    expect_wait_on_host(event);
    EXPECT_NE(error_of([&] { event.record(CUstream{}); }), "none");
    EXPECT_EQ(event.fence().sequence(), 1U);
  });
}

TEST_P(CudaDevices, NamingADeviceMakesNoContextAndAnAbsentOneIsRefused) {
  in_child([&] {
    load_driver();
    const Event event({.device = cuda_device(0)});
    EXPECT_TRUE(has_device(event, cuda::device_uuid(0)));
    EXPECT_FALSE(cuda::has_primary_context(0));
    for (const int ordinal : {-1, gpu_count()}) {
      EXPECT_EQ(error_of([&] { const Event absent({.device = cuda_device(ordinal)}); }),
                "InvalidArgument");
    }
  });
}

EVRING_ON_CUDA_BACKENDS(CudaDevices);

class TwoCudaDevices : public CudaDevices {
 protected:
  void SetUp() override {
    CudaDevices::SetUp();
    if (!IsSkipped() && gpu_count() < 2) {
      GTEST_SKIP() << "needs two GPUs";
    }
  }
};

TEST_P(TwoCudaDevices, AnEventObjectRecordsOnOneDeviceAndIsWaitedForOnAny) {
  in_child([&] {
    TestStream& on_0 = new_stream();
    const cuda::Context context(board_, 1);
    cuda::Stream on_1(context);

    Event bound_by_use;
    expect_hand_over(on_0, on_1, bound_by_use, *board_);
    EXPECT_EQ(error_of([&] { on_1.record(bound_by_use); }), "InvalidArgument");

    Event bound_by_option =
        Event::from_ipc_handle(bound_by_use.ipc_handle(), {.device = cuda_device(1)});
    EXPECT_EQ(error_of([&] { on_0.record(bound_by_option); }), "InvalidArgument");
    expect_hand_over(on_1, on_0, bound_by_option, *board_);

    EXPECT_EQ(bound_by_option.record(kHost).sequence(), 3U);
    EXPECT_TRUE(has_device(bound_by_use, cuda::device_uuid(0)));
    EXPECT_TRUE(has_device(bound_by_option, cuda::device_uuid(1)));
  });
}

TEST_P(TwoCudaDevices, DevicesAreKnownByUuidHoweverAProcessNumbersThem) {
  Child recorder([&](Channel& parent) {
    show_devices("0");
    record_on_device_0(parent);
  });
  const auto handle = recorder.receive<Handle>();
  const auto uuid = recorder.receive<CUuuid>();
  const auto expect_wait_on_device_0 = [&](const char* visible, int recorders_ordinal) {
    return [&, visible, recorders_ordinal](Channel& parent) {
      show_devices(visible);
      TestStream& stream = new_stream();
      const Event event = Event::from_ipc_handle(handle);
      stream.wait(event);
      EXPECT_TRUE(has_device(event, uuid));
      EXPECT_EQ(event.info().device.ordinal, recorders_ordinal);
      EXPECT_TRUE(stays_blocked(stream));
      parent.notify();
      stream.synchronize();
      EXPECT_TRUE(board_->payload.holds(1));
    };
  };
  Child reversed(expect_wait_on_device_0("1,0", 1));
  Child disjoint(expect_wait_on_device_0("1", -1));
  reversed.await();
  disjoint.await();
  board_->gate.open();
  reversed.join();
  disjoint.join();
}

EVRING_ON_CUDA_BACKENDS(TwoCudaDevices);

}  // namespace
}  // namespace evring::test
