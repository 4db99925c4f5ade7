// Programs that hang, for the commands that explain it.
#pragma once

#include <evring/evring.hpp>
#include <string>
#include <thread>

#include "tests/integration/cli/fixture.hpp"
#include "tests/support/child.hpp"

namespace evring::test {

inline std::string pid_text(const Child& child) { return "pid " + std::to_string(child.pid()); }

// The producer of "grads", with record 1 complete and record 2 pending for ever.
inline void stuck_recorder(Channel& parent) {
  set_label("trainer");
  Event event({.name = "grads", .producer = true});
  event.record(kHost);
  const Promise promise = event.begin();
  parent.notify();
  sleep_until_killed();
}

// Waits for the latest record of "grads", and expects an abort.
inline void grads_waiter() {
  set_label("reducer");
  EXPECT_THROW(Event::open("grads", kHangGuard).synchronize(kHangGuard), Aborted);
}

[[noreturn]] inline void record_for_ever(Event event) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    event.record(kHost);
  }
}

// Rank i of three creates "ei" and waits for the first record of the next rank's event. It stays
// when released, so that it frees nobody else.
inline Child::Body rank_in_cycle(int rank, bool is_producer) {
  return [=](Channel& parent) {
    set_label("rank " + std::to_string(rank));
    const Event own({.name = "e" + std::to_string(rank), .producer = is_producer});
    const Event next = Event::open("e" + std::to_string((rank + 1) % 3), kHangGuard);
    parent.notify();
    EXPECT_THROW(next.fence(1).synchronize(kHangGuard), Aborted);
    parent.notify();
    parent.await();
  };
}

struct CycleOfThree {
  explicit CycleOfThree(bool has_producers)
      : ranks{Child(rank_in_cycle(0, has_producers)), Child(rank_in_cycle(1, has_producers)),
              Child(rank_in_cycle(2, has_producers))} {
    for (const Child& rank : ranks) {
      rank.await();
    }
    await_waits(3);
  }

  void expect_all_freed() {
    for (const Child& rank : ranks) {
      rank.await();
    }
    for (Child& rank : ranks) {
      rank.notify();
      rank.join();
    }
  }

  std::array<Child, 3> ranks;
};

}  // namespace evring::test
