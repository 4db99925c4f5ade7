#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "shm/arena.hpp"
#include "tests/support/child.hpp"
#include "tests/support/daemon.hpp"
#include "tests/system/chaos/world.hpp"

namespace evring::chaos {

// Compares the daemon and its arena before and after a run. Its one client is never harmed, so
// that the arena, with whatever has leaked in it, lasts from the first daemon to the last.
class LeakCheck {
 public:
  LeakCheck(World& world, test::Daemon& daemon);

  void note_warm_daemon();

  // Call when all workers are dead. Stops the daemon, and returns the figures for the summary.
  std::string finish();

 private:
  World& world_;
  test::Daemon& daemon_;
  test::Child anchor_;
  shm::Arena arena_;
  std::ptrdiff_t descriptors_;
  std::int64_t warm_kib_ = 0;
};

}  // namespace evring::chaos
