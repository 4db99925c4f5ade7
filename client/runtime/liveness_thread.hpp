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
#include "shm/arena.hpp"

namespace evring::client {

// The thread `evring-keeper`, which stands for this process before the daemon. It lives as long as
// the process, so the kernel marks its robust futexes at death or exec, and it presents the
// process's arenas and buffers to each new daemon. It never calls a GPU driver or the application.
class LivenessThread {
 public:
  // Never destroyed.
  explicit LivenessThread(DaemonClient& daemon);
  LivenessThread(const LivenessThread&) = delete;
  LivenessThread& operator=(const LivenessThread&) = delete;

  // Takes the slot and keeps the arena from now on. False if the ticket has expired.
  [[nodiscard]] bool enter(const shm::Arena& arena, std::uint32_t client, std::uint32_t ticket);

  // Offers the memory to this daemon and to each later one, for as long as it exists.
  void keep(std::weak_ptr<const HeldMemory> memory);

  // Throws the daemon's reason if it has refused to take the arena.
  void require_accepted(const shm::Arena& arena);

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
  [[noreturn]] void run() noexcept;
  void serve_link(base::Nanos& pause);
  bool offer_arenas(const base::Connection& link);
  void offer_memory(const base::Connection& link);
  std::optional<base::Error> await_refusal(const base::Connection& link) const;
  bool await_readable(int fd, base::Instant until) const;

  DaemonClient& daemon_;
  base::UniqueFd news_;    // An eventfd.
  base::Freezer freezer_;  // That of the daemon at the other end of the link.
  std::atomic<int> link_fd_ = -1;
  std::atomic<bool> has_news_ = false;
  base::Futex thread_id_ = 0;
  const RobustList robust_list_ = make_robust_list();
  std::mutex mutex_;
  std::vector<Kept> kept_;
  std::vector<std::weak_ptr<const HeldMemory>> offered_;  // On the current link.
  std::vector<std::weak_ptr<const HeldMemory>> unoffered_;
};

}  // namespace evring::client
