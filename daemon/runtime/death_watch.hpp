#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>

#include "base/futex.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {

// A thread that rings an arena's doorbell when one of a run of its clients dies. The kernel wakes
// whoever sleeps on a robust futex, and one thread can sleep on only so many.
class DeathWatch {
 public:
  static constexpr std::uint32_t kClients = base::kMaxFutexesPerWait - 1;

  DeathWatch(std::shared_ptr<const shm::Arena> arena, std::uint32_t first_client);
  DeathWatch(const DeathWatch&) = delete;
  DeathWatch& operator=(const DeathWatch&) = delete;
  ~DeathWatch();

 private:
  void run(std::uint32_t first_client) const;

  std::shared_ptr<const shm::Arena> arena_;
  base::Futex stop_ = 0;
  std::jthread thread_;
};

}  // namespace evring::daemon
