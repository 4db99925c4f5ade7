// A Domain with no socket and no thread, on a clock that tests move.
#pragma once

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <deque>
#include <memory>
#include <set>

#include "daemon/runtime/domain.hpp"
#include "tests/support/errors.hpp"
#include "tests/unit/daemon/fake_client.hpp"

namespace evring::daemon {

using namespace std::chrono_literals;

inline blkcnt_t blocks_allocated(const shm::Arena& arena) {
  struct stat file{};
  base::checked(fstat(arena.fd(), &file), "fstat");
  return file.st_blocks;
}

class Logic : public testing::Test, private ArenaStore {
 protected:
  static constexpr Limits kLimits{
      .events_per_domain = 256, .clients_per_domain = 4, .watch_queue = 4};

  // A domain that is made this way and no longer ticked stands for a daemon that has died.
  Domain& add_domain(MemoryBudget& memory, std::vector<shm::ArenaId> awaited = {},
                     const Limits& limits = kLimits) {
    return domains_.emplace_back(DomainEnvironment{.domain = "test",
                                                   .limits = limits,
                                                   .memory = memory,
                                                   .store = *this,
                                                   .awaited = std::move(awaited),
                                                   .recovery_ends = now_ + 1s,
                                                   .now = [this] { return now_; }});
  }

  void restart(std::vector<shm::ArenaId> awaited = {}) {
    domain_ = &add_domain(memory_, std::move(awaited));
  }

  // Returns how long the domain then wants to sleep.
  base::Nanos advance(base::Nanos time) {
    now_ += time;
    return domain_->tick() - now_;
  }

  // Ticks only when the domain has asked for it.
  void sleep_through(base::Nanos time) { count_ticks(time); }

  int count_ticks(base::Nanos time) {
    const Instant end = now_ + time;
    int ticks = 0;
    for (Instant next = domain_->tick(); next <= end; next = domain_->tick(), ++ticks) {
      if (next <= now_) {
        throw std::logic_error("the domain asks for a tick that is not in the future");
      }
      now_ = next;
    }
    now_ = end;
    return ticks;
  }

  Events& events() { return domain_->events(); }

  Instant now_{1000s};
  MemoryBudget memory_{64 << 20};
  MemoryBudget little_memory_{1 << 19};
  std::set<shm::ArenaId> stored_;
  std::deque<Domain> domains_;
  Domain* domain_ = &add_domain(memory_);

 private:
  void remember(const std::string& /*domain*/, const shm::Arena& arena) override {
    stored_.insert(arena.id());
  }
  void forget(const std::string& /*domain*/, const shm::ArenaId& id) override { stored_.erase(id); }
};

}  // namespace evring::daemon
