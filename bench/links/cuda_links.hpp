// The peer and the floor on a GPU. evring_link.hpp says what a link is.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "bench/harness/gpu.hpp"
#include "bench/harness/pair.hpp"
#include "bench/links/evring_link.hpp"

namespace evring::bench {

// One of CUDA's own interprocess events.
class CudaEvent {
 public:
  CudaEvent() {
    EVRING_CUDA_CALL(cuEventCreate, &event_, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING);
  }

  // Not in the process that exported it.
  static CudaEvent from_ipc_handle(const CUipcEventHandle& handle) {
    CUevent event = nullptr;
    EVRING_CUDA_CALL(cuIpcOpenEventHandle, &event, handle);
    return CudaEvent(event);
  }

  CudaEvent(CudaEvent&& other) noexcept : event_(std::exchange(other.event_, nullptr)) {}

  ~CudaEvent() {
    if (event_ != nullptr) {
      EVRING_CUDA_FUNCTION(cuEventDestroy)(event_);
    }
  }

  [[nodiscard]] CUipcEventHandle ipc_handle() const {
    CUipcEventHandle handle;
    EVRING_CUDA_CALL(cuIpcGetEventHandle, &handle, event_);
    return handle;
  }

  [[nodiscard]] CUevent native() const { return event_; }

 private:
  explicit CudaEvent(CUevent owned) : event_(owned) {}

  CUevent event_ = nullptr;
};

// A CUDA wait binds to the latest record, so a waiter has to hear first that its record has been
// made. It hears in the fastest way there is: by spinning on shared memory.
class CudaLink {
 public:
  static constexpr std::string_view kName = "CUDA IPC event";

  CudaLink(Pair& pair, const Gpu& gpu)
      : gpu_(gpu),
        made_(pair.lane()),
        theirs_(CudaEvent::from_ipc_handle(pair.trade(mine_.ipc_handle()))) {}

  void record(std::uint64_t /*n*/) {
    EVRING_CUDA_CALL(cuEventRecord, mine_.native(), gpu_.stream());
  }

  void announce(std::uint64_t n) { made_.mine.set(n); }

  void synchronize(std::uint64_t n) {
    await_announcement(n);
    EVRING_CUDA_CALL(cuEventSynchronize, theirs_.native());
  }

  void wait_ahead(std::uint64_t n) {
    await_announcement(n);
    wait(n);
  }

  void wait(std::uint64_t /*n*/) {
    EVRING_CUDA_CALL(cuStreamWaitEvent, gpu_.stream(), theirs_.native(), 0);
  }

  [[nodiscard]] bool query() const {
    return is_ready(EVRING_CUDA_FUNCTION(cuEventQuery)(theirs_.native()));
  }

 protected:
  void await_announcement(std::uint64_t n) const { made_.theirs.spin_until(n); }

 private:
  const Gpu& gpu_;
  Lane made_;
  CudaEvent mine_;
  CudaEvent theirs_;
};

// CUDA's other way to spin on the host, in case it is the faster.
class PolledCudaLink : public CudaLink {
 public:
  static constexpr std::string_view kName = "CUDA IPC event, polled";

  using CudaLink::CudaLink;

  void synchronize(std::uint64_t n) {
    await_announcement(n);
    while (!query()) {
    }
  }
};

// The stream operations that evring is built on, with nothing around them.
class BareStreamLink {
 public:
  static constexpr std::string_view kName = "bare stream operation";

  BareStreamLink(Pair& pair, const Gpu& gpu) : gpu_(gpu), lane_(pair.lane()) {}

  void record(std::uint64_t n) { gpu_.write(lane_.mine, n); }
  void announce(std::uint64_t /*n*/) {}
  void synchronize(std::uint64_t n) const { lane_.theirs.spin_until(n); }
  void wait_ahead(std::uint64_t n) { wait(n); }
  void wait(std::uint64_t n) { gpu_.wait(lane_.theirs, n); }

 private:
  const Gpu& gpu_;
  Lane lane_;
};

// The usual field: evring, its peer and its floor, all on one stream in each process.
void compete_on_gpu(Pair& pair, const Gpu& gpu, Plan plan, auto turn) {
  EvringLink evring(pair, gpu.stream());
  CudaLink cuda(pair, gpu);
  BareStreamLink bare(pair, gpu);
  pair.compete(plan, turn, evring, cuda, bare);
}

}  // namespace evring::bench
