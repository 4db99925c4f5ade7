// The simulated CUDA driver: its own timing events, for one record at a time.
#include <atomic>
#include <cstdint>
#include <memory>

#include "tests/sim/cuda_entry.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct CUevent_st {
  // Of the latest record: 0 while it is pending.
  std::shared_ptr<std::atomic<std::int64_t>> time_ns;
};

using namespace evring::sim;

namespace {

std::int64_t time_of(CUevent event) {
  require(event->time_ns != nullptr, Refusal::kInvalidHandle);
  require(*event->time_ns != 0, Refusal::kNotReady);
  return *event->time_ns;
}

}  // namespace

extern "C" {

CUresult cuEventCreate(CUevent* event, unsigned int flags) {
  return entry([&](Machine&) {
    require(flags == CU_EVENT_DEFAULT, Refusal::kNotSupported);
    *event = new CUevent_st;
  });
}

CUresult cuEventDestroy(CUevent event) {
  return entry([&](Machine&) { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return entry([&](Machine& machine) {
    const StreamRef found = stream_for_work(stream);
    event->time_ns = std::make_shared<std::atomic<std::int64_t>>(0);
    found->submit([&machine, time_ns = event->time_ns, ordinal = found.context->ordinal()] {
      *time_ns = machine.clock_ns(ordinal);
      return true;
    });
  });
}

CUresult cuEventQuery(CUevent event) {
  return entry([&](Machine&) {
    forbid_captures();
    require(event->time_ns == nullptr || *event->time_ns != 0, Refusal::kNotReady);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return entry([&](Machine&) {
    *milliseconds = static_cast<float>(static_cast<double>(time_of(end) - time_of(start)) / 1e6);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
