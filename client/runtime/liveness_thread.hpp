#pragma once

#include <linux/futex.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "base/futex.hpp"
#include "client/control/daemon_client.hpp"
#include "client/runtime/expected_producers.hpp"
#include "client/wait/watcher.hpp"
#include "shm/arena.hpp"

namespace evring::client {

// The library's first thread, which lives as long as the process and so stands for it: the kernel
// marks its robust futexes at death or exec. It also hands the arenas to each new daemon, runs
// the Watcher, and looks after expected producers. It never calls a GPU driver or the application,
// so nothing can hold it up.
class LivenessThread {
 public:
  // Never destroyed.
  explicit LivenessThread(DaemonClient& daemon);
  LivenessThread(const LivenessThread&) = delete;
  LivenessThread& operator=(const LivenessThread&) = delete;

  // Takes the slot and keeps the arena from now on. False if the ticket has expired.
  [[nodiscard]] bool enter(const shm::Arena& arena, std::uint32_t client, std::uint32_t ticket);

  // Throws the daemon's reason if it has refused to take the arena.
  void require_accepted(const shm::Arena& arena);

  [[nodiscard]] Watcher& watcher() noexcept { return watcher_; }
  [[nodiscard]] ExpectedProducers& expected_producers() noexcept { return expected_producers_; }

  // In a forked child, which must not keep its parent's connection open.
  void close_inherited_descriptors() noexcept;

 private:
  struct Kept {
    const shm::Arena* arena;
    std::uint32_t client;
    std::optional<base::Error> refusal{};
  };

  struct Unmap {
    void operator()(robust_list_head* head) const noexcept;
  };
  using RobustList = std::unique_ptr<robust_list_head, Unmap>;

  static RobustList make_robust_list();
  void poke() const noexcept;
  [[noreturn]] void run() noexcept;
  void serve_link(base::Nanos& pause);
  bool offer_all(const base::Connection& link);
  bool idle(int fd, base::Instant until) noexcept;

  DaemonClient& daemon_;
  base::UniqueFd poke_;
  Watcher watcher_{[this] { poke(); }};
  ExpectedProducers expected_producers_{[this] { poke(); }};
  std::vector<pollfd> polled_ = std::vector<pollfd>(2);  // For idle(), which must not fail.
  std::atomic<int> link_fd_ = -1;
  std::atomic<bool> has_new_arena_ = false;
  base::Futex thread_id_ = 0;
  const RobustList robust_list_ = make_robust_list();
  std::mutex mutex_;
  std::vector<Kept> kept_;
};

}  // namespace evring::client
