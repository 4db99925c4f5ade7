#include "cli/doctor/round_trips.hpp"

#include <unistd.h>

#include <evring/evring.hpp>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "cli/common/wording.hpp"
#include "cli/doctor/isolation.hpp"
#include "cli/doctor/vendors.hpp"

namespace evring::cli {
namespace {

constexpr auto kRoundTripTimeout = std::chrono::seconds(10);
constexpr const char* kProbeLabel = "evring doctor";

// Completes one record, and then closes the only producer. The wait for a second record ends only
// if the daemon notices that and breaks the event.
void host_round_trip() {
  Event event({.label = kProbeLabel, .producer = true});
  const Fence first = Fence::from_ipc_handle(event.fence(1).ipc_handle());
  const Fence never = event.fence(2);
  event.record(kHost);
  first.synchronize(kRoundTripTimeout);
  event.close();
  try {
    never.synchronize(kRoundTripTimeout);
  } catch (const ProducerClosed&) {
    return;
  }
  base::fail(base::Code::kUnavailable, "a record that was never made has completed");
}

// From the host to a stream that waits ahead, and back. Returns how long that took.
base::Nanos gpu_round_trip(Stream stream) {
  Event there({.label = kProbeLabel});
  Event back({.label = kProbeLabel});
  there.fence(1).wait(stream, {.ahead = true, .break_after = kRoundTripTimeout});
  const Fence returned = back.record(stream);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  if (returned.query()) {
    base::fail(base::Code::kDeviceError, "the stream ran on before its wait was over");
  }
  const base::Instant start = base::Clock::now();
  there.record(kHost);
  returned.synchronize(kRoundTripTimeout);
  return base::Clock::now() - start;
}

Check check_device(const Vendor& vendor, const VendorDriver& driver, int ordinal) {
  const std::string subject = base::concat(vendor.name, ":", ordinal);
  try {
    const std::string model = driver.select(ordinal);
    const auto took = gpu_round_trip(Stream(evring_stream{vendor.kind, nullptr}));
    return make_check(
        subject, Check::OK,
        base::concat(model, ": host to stream and back in ",
                     std::chrono::ceil<std::chrono::microseconds>(took).count(), " us"));
  } catch (const std::exception& error) {
    return make_check(subject, Check::FAILED, error.what(), vendor.device_advice);
  }
}

void check_vendor(const Vendor& vendor, bool has_daemon, const CheckSink& report) {
  std::unique_ptr<VendorDriver> driver;
  try {
    driver = vendor.load();
    if (device_count(vendor.kind) == 0) {
      synchronize(Device{vendor.kind, 0});  // Throws, with the library's reason.
    }
  } catch (const std::exception& error) {
    // A machine may well have a second vendor's GPU and no use for that vendor's runtime.
    const Check::Outcome outcome = driver ? Check::FAILED : Check::WARNING;
    report(access(vendor.device_file, F_OK) == 0
               ? make_check(vendor.name, outcome, error.what(), vendor.driver_advice)
               : make_check(vendor.name, Check::SKIPPED,
                            base::concat("no GPU: there is no ", vendor.device_file)));
    return;
  }
  const int devices = device_count(vendor.kind);
  report(
      make_check(vendor.name, Check::OK, driver->version() + ", " + count_of(devices, "device")));
  for (int ordinal = 0; has_daemon && ordinal < devices; ++ordinal) {
    report(check_device(vendor, *driver, ordinal));
  }
}

}  // namespace

bool check_host(const CheckSink& report) {
  bool works = true;
  run_isolated(
      "host",
      "Look up the message in the manual's troubleshooting page, and read the daemon's log.",
      [&](const Check& check) {
        works = works && check.outcome() == Check::OK;
        report(check);
      },
      [](const CheckSink& found) {
        host_round_trip();
        found(
            make_check("host", Check::OK, "a record completed, and the daemon released a waiter"));
      });
  return works;
}

void check_gpus(bool has_daemon, const CheckSink& report) {
  for (const Vendor& vendor : vendors()) {
    run_isolated(vendor.name, vendor.device_advice, report,
                 [&](const CheckSink& found) { check_vendor(vendor, has_daemon, found); });
  }
}

}  // namespace evring::cli
