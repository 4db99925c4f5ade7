// Trying a death after each single change that a call makes to the arena.
#pragma once

#include <sys/wait.h>

#include <csignal>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "tests/integration/failure/fixture.hpp"
#include "tests/integration/failure/tripwire.hpp"
#include "tests/support/shared.hpp"

#define STEPS_TEST(name)                          \
  void at_each_step_##name();                     \
  ISOLATED_TEST(EachStep, name) {                 \
    if (!kHasTripwire) {                          \
      GTEST_SKIP() << "single steps need x86-64"; \
    }                                             \
    at_each_step_##name();                        \
  }                                               \
  void at_each_step_##name()

namespace evring::test {

using Work = std::function<void()>;
// What the survivors saw as the step went up, without repeats.
using Story = std::vector<std::string>;

// Runs a trial for step 1, 2, 3..., until the victim gets to the end of its work.
class Steps {
 public:
  explicit Steps(int at_least) : at_least_(at_least) {}

  // The trial returns what it saw.
  Story run(const std::function<std::string()>& trial) {
    Story story;
    for (step_ = 1; !*finished_ && !testing::Test::HasFailure(); ++step_) {
      const std::string seen = trial();
      if (story.empty() || story.back() != seen) {
        story.push_back(seen);
      }
    }
    if (testing::Test::HasFailure()) {
      ADD_FAILURE() << "that was at step " << step_ - 1;
    } else {
      const int steps = step_ - 2;  // The last trial went beyond them.
      std::cout << steps << " steps\n";
      EXPECT_GE(steps, at_least_);
    }
    return story;
  }

  // In the victim.
  void interrupt(int signal, const Work& work) const {
    if (!run_tripwired(step_, signal, work)) {
      *finished_ = true;
      raise(signal);
    }
  }

  // Returns the pid of a child that prepared itself and then died in its work.
  pid_t kill_in(const Work& work, const Work& prepare = attach) const {
    Child victim([&] {
      prepare();
      interrupt(SIGKILL, work);
    });
    EXPECT_EQ(victim.wait(), 128 + SIGKILL);
    return victim.pid();
  }

 private:
  int at_least_;
  int step_ = 0;
  Shared<bool> finished_;
};

inline void await_stop(const Child& child) {
  siginfo_t stop{};
  checked(waitid(P_PID, child.pid(), &stop, WSTOPPED | WEXITED | WNOWAIT), "waitid");
}

// A daemon with a single block of rings, and this process as a client that outlives all others.
class Stage {
 public:
  [[nodiscard]] Daemon& daemon() { return daemon_; }
  [[nodiscard]] const Daemon& daemon() const { return daemon_; }
  [[nodiscard]] const shm::Arena& arena() const { return arena_; }

  void expect_no_leak(std::uint32_t rings_held) const {
    settle(daemon_);
    EXPECT_EQ(census_of(arena_), (Census{.clients = 1, .rings = rings_held}));
  }

 private:
  Daemon daemon_{{.config = "[limits]\nevents_per_domain = 64\nclients_per_domain = 8"}};
  shm::Arena arena_ = fetch_arena(daemon_, Event().ipc_handle());
};

}  // namespace evring::test
