#pragma once

#include <evring/evring.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/append_list.hpp"
#include "client/control/daemon_client.hpp"
#include "client/guard/stream_guard.hpp"
#include "client/runtime/liveness_thread.hpp"
#include "client/runtime/maintenance_thread.hpp"
#include "client/session/session.hpp"
#include "gpu/context_probe.hpp"
#include "gpu/driver.hpp"

namespace evring::client {

// All of the library's state, and never destroyed.
//
// A fork can come at any moment, with any lock held by a thread that the child will not have. So
// the child abandons its parent's Process whole and makes its own on first use. For the same
// reason the library has no function-local statics.
class Process {
 public:
  static Process& current() {
    Process* process = current_.load(std::memory_order_acquire);
    return process != nullptr ? *process : make_current();
  }

  // Null if the library has not been used in this process.
  static Process* if_any() noexcept { return current_.load(std::memory_order_acquire); }

  // Differs between a process and its forked child, and is never 0.
  static const std::uint32_t& generation() noexcept { return generation_; }

  // What exit() does for the library.
  static void prepare_exit(int status) noexcept;

  // Where this process creates events.
  Session& home() {
    Session* home = home_.load(std::memory_order_acquire);
    return home != nullptr ? *home : attach(std::nullopt);
  }
  Session& session_in(const shm::ArenaId& id);

  DaemonClient& daemon();
  [[nodiscard]] LivenessThread* keeper_if_started() const noexcept { return keeper_.load(); }
  [[nodiscard]] std::uint32_t pid() const noexcept { return pid_; }
  void set_label(const std::string& label);
  // For display. Once attached, it has the pid that the daemon sees.
  shm::ProcessInfo identity();

  // Throws kInvalidArgument if `kind` is no kind of GPU, and kUnsupported if it is not usable.
  gpu::Driver& driver(evring_backend kind, gpu::Loading loading = gpu::Loading::kInitialise) {
    const std::size_t index = static_cast<std::size_t>(kind) - EVRING_BACKEND_CUDA;
    gpu::Driver* loaded =
        index < drivers_.size() ? drivers_[index].load(std::memory_order_acquire) : nullptr;
    return loaded != nullptr ? *loaded : load_driver(kind, loading);
  }
  MaintenanceThread& maintenance();
  [[nodiscard]] StreamGuard& guard() noexcept { return guard_; }
  // Call before enqueuing what the MaintenanceThread or the exit handler must look after.
  MaintenanceThread& start_gpu_work() {
    return has_gpu_work_.load(std::memory_order_acquire) ? *maintenance_.load()
                                                         : start_first_gpu_work();
  }

  // False if the deadline came first.
  [[nodiscard]] bool flush(base::Deadline deadline);

  // Held to reopen an event that was inherited from the parent.
  std::mutex inheritance_mutex;
  gpu::ContextProbe context_probe;
  const bool may_wait_ahead;

 private:
  Process();

  static Process& make_current();
  static void after_fork_in_child() noexcept;
  static void at_exit(int status, void* /*argument*/) noexcept;

  gpu::Driver& load_driver(evring_backend kind, gpu::Loading loading);
  MaintenanceThread& start_first_gpu_work();
  Session& attach(const std::optional<shm::ArenaId>& id);
  void enter(DaemonClient::Admission admission);
  [[nodiscard]] Session* find_session(const std::optional<shm::ArenaId>& id) const noexcept;

  // Makes a member on first use, without a lock thereafter.
  template <class T>
  T& lazily(std::atomic<T*>& member, const auto& make);

  static inline constinit std::atomic<Process*> current_ = nullptr;
  static inline constinit Process* abandoned_ = nullptr;
  static inline constinit std::uint32_t generation_ = 1;
  static const bool kHandlersInstalled;

  const Process* const parent_ = abandoned_;  // Keeps it reachable for leak checkers.
  const std::uint32_t pid_;
  std::timed_mutex attach_mutex_;
  std::mutex setup_mutex_;
  std::string label_;
  std::atomic<DaemonClient*> daemon_ = nullptr;
  std::atomic<LivenessThread*> keeper_ = nullptr;
  std::atomic<MaintenanceThread*> maintenance_ = nullptr;
  std::array<std::atomic<gpu::Driver*>, 2> drivers_{};
  std::atomic<Session*> home_ = nullptr;
  base::AppendList<Session> sessions_;
  StreamGuard guard_{sessions_};
  std::atomic<bool> has_gpu_work_ = false;
  std::atomic<bool> is_exiting_ = false;
};

}  // namespace evring::client
