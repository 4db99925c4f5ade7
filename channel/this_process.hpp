#pragma once

#include <evring/layers.h>
#include <sys/random.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>

#include "base/fd.hpp"
#include "base/generation.hpp"
#include "base/pid_namespace.hpp"
#include "shm/channel.hpp"

namespace evring::channel {

// What all of a process's members have in common. A forked child makes its own.
class ThisProcess {
 public:
  static ThisProcess& get() {
    ThisProcess* known = current_.load();
    if (known != nullptr && known->generation_ == base::Generation::current()) {
      return *known;
    }
    std::unique_ptr<ThisProcess> made(new ThisProcess(known));
    evring_set_exit_hook([](int status) { get().note_exit(status); });
    return current_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

  [[nodiscard]] std::uint64_t token() const noexcept { return token_; }
  const std::uint64_t pid_namespace = base::own_pid_namespace();

  // An exit with status 0 closes these members. Their lives say so too, but only for as long as
  // somebody has them open.
  void add(shm::Member& member) {
    const std::scoped_lock lock(mutex_);
    members_.insert(&member);
  }
  void remove(shm::Member& member) noexcept {
    const std::scoped_lock lock(mutex_);
    members_.erase(members_.find(&member));
  }

 private:
  explicit ThisProcess(const ThisProcess* parent) : parent_(parent) {
    base::checked(getrandom(&token_, sizeof token_, 0), "draw a random number");
  }

  void note_exit(int status) noexcept {
    const std::scoped_lock lock(mutex_);
    for (shm::Member* member : members_) {
      member->has_closed.store(status == 0 ? 1 : 0);
    }
  }

  static inline constinit std::atomic<ThisProcess*> current_ = nullptr;

  [[maybe_unused]] const ThisProcess* const parent_;  // Keeps it reachable for leak checkers.
  const std::uint32_t generation_ = base::Generation::current();
  std::uint64_t token_ = 0;
  std::mutex mutex_;
  std::multiset<shm::Member*> members_;
};

}  // namespace evring::channel
