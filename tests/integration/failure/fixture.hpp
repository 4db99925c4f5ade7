#pragma once

#include <gtest/gtest.h>

#include <evring/evring.hpp>
#include <future>
#include <ostream>

#include "tests/integration/failure/audit.hpp"
#include "tests/support/child.hpp"
#include "tests/support/daemon.hpp"

// A test that has a process to itself, so that its body may be a client.
#define ISOLATED_TEST(suite, name)                                   \
  void run_##suite##name();                                          \
  TEST(suite, name) { in_child(run_##suite##name, 5 * kHangGuard); } \
  void run_##suite##name()

namespace evring::test {

// How a wait ended.
struct Verdict {
  evring_status status = EVRING_OK;
  pid_t culprit = 0;

  friend bool operator==(const Verdict&, const Verdict&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Verdict& verdict);
};

inline constexpr Verdict kCompleted{};
constexpr Verdict lost(pid_t culprit) { return {EVRING_PRODUCER_LOST, culprit}; }
constexpr Verdict closed(pid_t culprit) { return {EVRING_PRODUCER_CLOSED, culprit}; }
constexpr Verdict aborted(pid_t culprit) { return {EVRING_ABORTED, culprit}; }

// Waits. A wait that only the hang guard ends is a timeout, whatever it then finds.
Verdict verdict_of(const Fence& fence);

// Waits, and throws unless the record fails.
Broken failure_of(const Fence& fence);

// Whether the event is unbroken when the daemon has caught up.
bool is_intact(const Daemon& daemon, const Event& event);

// A thread that is asleep on a fence once this is constructed, so that it needs a wake-up.
class Sleeper {
 public:
  explicit Sleeper(Fence fence);

  Verdict verdict() { return verdict_.get(); }

 private:
  std::future<Verdict> verdict_;
};

// A child that has notified its parent once this is constructed.
class Peer : public Child {
 public:
  explicit Peer(const Body& body) : Child(body) { await(); }
};

// Ends a Peer's preparations. All that it holds stays as it is until it is killed.
[[noreturn]] void stand_by(const Channel& parent);

// Peers that leave a record unfinished, and that declare themselves producers.
Peer promiser_of(Event& event);
Peer producer_of(Event& event);

}  // namespace evring::test
