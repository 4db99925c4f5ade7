#pragma once

#include <atomic>
#include <mutex>

#include "client/runtime/expected_producers.hpp"
#include "client/runtime/sessions.hpp"
#include "client/runtime/stream_runtime.hpp"
#include "client/wait/watcher.hpp"
#include "gpu/context_probe.hpp"

namespace evring::client {

// Puts the library's parts together, and sees them through fork and exit. It is never destroyed.
// The C ABI's functions look it up and pass on the parts that their work needs. Below them only an
// Event does, since it may find itself in another process than the one that opened it.
//
// A fork can come at any moment, with any lock held by a thread that the child will not have. So
// the child abandons its parent's Process whole and makes its own on first use. For the same
// reason the library has no function-local statics.
//
// Its threads block all signals, and each starts when it is first needed:
//
//   evring-keeper     stands for the process before the daemon (LivenessThread)
//   evring-watch      waits for records on behalf of pollers and graphs
//   evring-callback   waits for the records of the program's callbacks, and runs those
//   evring-guard      reviews the streams' waits when a break has shut the gates (StreamGuard)
//   evring-maintain   looks for GPU faults and for waits that last (MaintenanceThread)
//   evring-expect     notices when an expected producer ends; evring-declared, when it has arrived
//   evring-unmap      waits for a device, unmaps closed memory, and ends
//   evring-assert     fails a GPU context after an unchecked failure, and ends
//
// A thread that holds one of these locks may take only those on a later line. From line 7 on, none
// is held during a call to the daemon, a GPU driver or the program.
//
//   1. A channel's Port, a Pool's lock for one stream, MaintenanceThread::in_round_
//   2. Pool, Poller, ExpectedProducers, Process::reopening, Process::mapping
//   3. Sessions::attaching_, then Sessions::mutex_, then LivenessThread
//   4. Hold::record_mutex, several in the order of their addresses; ReplayedRecord
//   5. StreamGuard::stopping_
//   6. StreamRuntime::loading_; a gpu::Context's prepare_mutex_, kernels_mutex_, then its others
//   7. StreamGuard::mutex_, Deadlines, Watcher
//   8. Holds
//   9. Ledgers, ReplayedWait, FaultDetector; WaitReport::noted_mutex_, then its free_mutex_
class Process {
 public:
  static Process& current() {
    Process* process = if_any();
    return process != nullptr ? *process : make_current();
  }

  // Null if the library has not been used in this process.
  static Process* if_any() noexcept { return current_.load(std::memory_order_acquire); }

  // What exit() does for the library.
  static void prepare_exit(int status) noexcept;

  WatcherThread watcher{"evring-watch"};  // Its actions must not block.
  Sessions sessions{watcher};
  StreamRuntime streams;
  WatcherThread callbacks{"evring-callback"};  // The application's, which may.
  ExpectedProducers expected_producers;
  gpu::ContextProbe context_probe;
  std::mutex reopening;  // Held to reopen an Event that was inherited from the parent.
  std::mutex mapping;    // Held to map a Buffer.

  static void set_exit_hook(void (*hook)(int status)) noexcept { exit_hook_.store(hook); }

 private:
  static inline constinit std::atomic<void (*)(int status)> exit_hook_ = nullptr;

  Process();

  static Process& make_current();
  static void after_fork_in_child() noexcept;
  static void at_exit(int status, void* /*argument*/) noexcept;

  static inline constinit std::atomic<Process*> current_ = nullptr;
  static inline constinit Process* abandoned_ = nullptr;
  static const bool kHandlersInstalled;

  const Process* const parent_ = abandoned_;  // Keeps it reachable for leak checkers.
  std::atomic<bool> is_exiting_ = false;
};

}  // namespace evring::client
