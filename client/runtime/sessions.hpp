#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "base/append_list.hpp"
#include "client/control/daemon_client.hpp"
#include "client/runtime/liveness_thread.hpp"
#include "client/session/session.hpp"
#include "client/wait/watcher.hpp"

namespace evring::client {

// This process as the daemon's client: its sessions, one for each arena that it has attached to,
// and who it is to their other clients. There is more than one only after a restart of the daemon
// that some arena was late for.
class Sessions {
 public:
  // The watcher is started with the first session.
  explicit Sessions(WatcherThread& watcher);

  // These two attach if need be. The home is where this process creates its events.
  Session& home() {
    Session* home = home_.load(std::memory_order_acquire);
    return home != nullptr ? *home : attach(std::nullopt);
  }
  Session& in_arena(const shm::ArenaId& id);
  [[nodiscard]] const base::AppendList<Session>& all() const noexcept { return all_; }

  // Reads the environment on first use, and throws if that is wrong.
  DaemonClient& daemon();
  void bind_name(const Session& session, const std::string& name, const shm::Handle& handle);
  // Only once there is a session.
  void keep(const std::shared_ptr<const HeldMemory>& memory) { liveness_.load()->keep(memory); }

  [[nodiscard]] std::uint32_t pid() const noexcept { return pid_; }
  void set_label(const std::string& label);
  // For display. Once attached, it has the pid that the daemon sees.
  shm::ProcessInfo identity();

  // Tells the daemon whether this process's producers count as closed or as lost when it is gone.
  void note_exit(int status) const noexcept;
  void close_inherited_descriptors() noexcept;

 private:
  Session& attach(const std::optional<shm::ArenaId>& id);
  void enter(DaemonClient::Admission admission);
  [[nodiscard]] Session* find(const std::optional<shm::ArenaId>& id) const noexcept;

  WatcherThread& watcher_;
  const std::uint32_t pid_;
  std::timed_mutex attaching_;
  std::atomic<LivenessThread*> liveness_ = nullptr;  // Made under `attaching_`.
  std::mutex mutex_;
  std::string label_;
  std::atomic<DaemonClient*> daemon_ = nullptr;
  std::atomic<Session*> home_ = nullptr;
  base::AppendList<Session> all_;
};

}  // namespace evring::client
