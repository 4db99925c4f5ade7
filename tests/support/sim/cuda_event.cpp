// The simulated CUDA driver: its own events, for records on one stream at a time.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <thread>

#include "tests/support/sim/cuda_entry.hpp"

using namespace evring::sim;

struct EventState {
  std::atomic<std::uint64_t> made;
  std::atomic<std::uint64_t> done;
  std::atomic<std::int64_t> time_ns;
};

namespace {

// The state is a memfd, which other processes open through /proc.
struct EventAddress {
  pid_t owner;
  int fd;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct CUevent_st {
  int fd;
  unsigned int flags;
  std::shared_ptr<EventState> state;  // Queued operations keep it mapped.
};

namespace {

CUevent map_event(int fd, unsigned int flags) {
  void* state = mmap(nullptr, sizeof(EventState), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  require(state != MAP_FAILED, Refusal::kInvalidValue);
  const auto unmap = [](EventState* mapped) { munmap(mapped, sizeof *mapped); };
  return new CUevent_st{fd, flags, {static_cast<EventState*>(state), unmap}};
}

// Tells whether the record that is now the latest has completed.
Queue::Operation latest_record(CUevent event) {
  return
      [state = event->state, record = event->state->made.load()] { return state->done >= record; };
}

std::int64_t time_of(CUevent event) {
  require(event->state->made != 0 && (event->flags & CU_EVENT_DISABLE_TIMING) == 0,
          Refusal::kInvalidHandle);
  require(latest_record(event)(), Refusal::kNotReady);
  return event->state->time_ns;
}

}  // namespace

extern "C" {

CUresult cuEventCreate(CUevent* event, unsigned int flags) {
  return entry([&](Machine&) {
    const int fd = memfd_create("simulated-gpu-event", MFD_CLOEXEC);
    require(ftruncate(fd, sizeof(EventState)) == 0, Refusal::kInvalidValue);
    *event = map_event(fd, flags);
  });
}

CUresult cuEventDestroy(CUevent event) {
  return entry([&](Machine&) {
    close(event->fd);
    delete event;
  });
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* handle, CUevent event) {
  return entry([&](Machine&) {
    require((event->flags & CU_EVENT_INTERPROCESS) != 0, Refusal::kInvalidHandle);
    const EventAddress address{getpid(), event->fd};
    *handle = {};
    std::memcpy(handle, &address, sizeof address);
  });
}

CUresult cuIpcOpenEventHandle(CUevent* event, CUipcEventHandle handle) {
  return entry([&](Machine&) {
    EventAddress address{};
    std::memcpy(&address, &handle, sizeof address);
    require(address.owner != getpid(), Refusal::kInvalidContext);
    const std::string path =
        "/proc/" + std::to_string(address.owner) + "/fd/" + std::to_string(address.fd);
    *event = map_event(open(path.c_str(), O_RDWR | O_CLOEXEC), CU_EVENT_DISABLE_TIMING);
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return entry([&](Machine& machine) {
    const StreamRef found = stream_for_work(stream);
    found->submit([&machine, state = event->state, record = ++event->state->made,
                   ordinal = found.context->ordinal()] {
      state->time_ns = machine.clock_ns(ordinal);
      state->done = record;
      return true;
    });
  });
}

// Like the real one, it spoils any capture, whatever the thread's capture mode.
[[gnu::visibility("default")]] CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  return entry([&](Machine& machine) {
    machine.forbid_captures();
    // Its last owner is whichever stream finishes last.
    const std::shared_ptr<void> completion(
        nullptr,
        [state = event->state, record = ++event->state->made](void*) { state->done = record; });
    for (const auto& stream : machine.context(handle_of(context))->streams()) {
      stream->submit([completion] { return true; });
    }
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int) {
  return entry([&](Machine&) { stream_for_work(stream)->submit(latest_record(event)); });
}

CUresult cuEventQuery(CUevent event) {
  return entry([&](Machine&) {
    forbid_captures();
    require(latest_record(event)(), Refusal::kNotReady);
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return entry([&](Machine&) {
    forbid_captures();
    const Queue::Operation has_completed = latest_record(event);
    while (!has_completed()) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return entry([&](Machine&) {
    *milliseconds = static_cast<float>(static_cast<double>(time_of(end) - time_of(start)) / 1e6);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
