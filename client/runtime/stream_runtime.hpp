#pragma once

#include <evring/evring.h>

#include <array>
#include <atomic>
#include <mutex>

#include "client/guard/stream_guard.hpp"
#include "client/runtime/fault_detector.hpp"
#include "client/runtime/maintenance_thread.hpp"
#include "client/wait/watcher.hpp"
#include "gpu/driver.hpp"

namespace evring::client {

// What records and waits on a GPU's streams need besides their events.
class StreamRuntime {
 public:
  // `on_start` is called before the first of them that outlives its call.
  StreamRuntime(const base::AppendList<Session>& sessions, Watcher& its_watcher,
                void (*on_start)());

  // Throws kInvalidArgument if `kind` is no kind of GPU, and kUnsupported if it is not usable.
  gpu::Driver& driver(evring_backend kind, gpu::Loading loading = gpu::Loading::kInitialise) {
    const std::size_t index = static_cast<std::size_t>(kind) - EVRING_BACKEND_CUDA;
    gpu::Driver* loaded =
        index < drivers_.size() ? drivers_[index].load(std::memory_order_acquire) : nullptr;
    return loaded != nullptr ? *loaded : load_driver(kind, loading);
  }

  // Call before enqueuing anything that may stay pending.
  void start() {
    if (!has_started_.load(std::memory_order_acquire)) [[unlikely]] {
      start_once();
    }
  }
  // Call once it has been claimed, logged or posted.
  void note_work() noexcept { maintenance_.rouse(); }
  void stop() { maintenance_.stop(); }

  const bool may_wait_ahead;
  Watcher& watcher;
  StreamGuard guard;
  FaultDetector faults;

 private:
  gpu::Driver& load_driver(evring_backend kind, gpu::Loading loading);
  void start_once();

  void (*const on_start_)();
  std::atomic<bool> has_started_ = false;
  std::mutex loading_;
  std::array<std::atomic<gpu::Driver*>, 2> drivers_{};
  MaintenanceThread maintenance_;
};

}  // namespace evring::client
