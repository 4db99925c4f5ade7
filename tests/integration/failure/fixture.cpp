#include "tests/integration/failure/fixture.hpp"

#include <atomic>
#include <stdexcept>

#include "base/clock.hpp"

namespace evring::test {

std::ostream& operator<<(std::ostream& out, const Verdict& verdict) {
  return out << base::name_of(static_cast<base::Code>(verdict.status)) << ", culprit "
             << verdict.culprit;
}

Verdict verdict_of(const Fence& fence) {
  const base::Deadline guard = base::Deadline::after(kHangGuard);
  Verdict verdict;
  try {
    fence.synchronize(kHangGuard);
  } catch (const Broken& broken) {
    verdict = {broken.status(), broken.culprit().pid};
  } catch (const Error& error) {
    verdict = {error.status()};
  }
  return guard.passed() ? Verdict{EVRING_TIMEOUT} : verdict;
}

Broken failure_of(const Fence& fence) {
  try {
    fence.synchronize(kHangGuard);
  } catch (const Broken& broken) {
    return broken;
  }
  throw std::runtime_error("the record completed, and should have failed");
}

bool is_intact(const Daemon& daemon, const Event& event) {
  settle(daemon);
  return event.info().broken == EVRING_OK;
}

Sleeper::Sleeper(Fence fence) {
  std::atomic<pid_t> thread = 0;
  verdict_ = std::async(std::launch::async, [&thread, fence = std::move(fence)] {
    thread = gettid();
    return verdict_of(fence);
  });
  EXPECT_TRUE(eventually([&] { return thread != 0 && is_asleep(thread); }));
}

void stand_by(const Channel& parent) {
  parent.notify();
  sleep_until_killed();
}

Peer promiser_of(Event& event) {
  return Peer([&](Channel& parent) {
    const Promise promise = event.begin();
    stand_by(parent);
  });
}

Peer producer_of(Event& event) {
  return Peer([&](Channel& parent) {
    event.declare_producer();
    stand_by(parent);
  });
}

}  // namespace evring::test
