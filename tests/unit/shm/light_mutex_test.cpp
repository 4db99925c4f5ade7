// Here, since this is the program that runs under ThreadSanitizer.
#include "base/light_mutex.hpp"

#include <gtest/gtest.h>

#include <mutex>
#include <thread>
#include <vector>

namespace evring::base {
namespace {

TEST(LightMutex, ExcludesThreadsThatSpinAndThreadsThatSleep) {
  constexpr int kThreads = 4;
  constexpr int kTurns = 20'000;
  LightMutex mutex;
  int count = 0;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int turn = 0; turn < kTurns; ++turn) {
        const std::scoped_lock lock(mutex);
        const int seen = count;
        if (turn % 1000 == 0) {
          std::this_thread::yield();
        }
        count = seen + 1;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(count, kThreads * kTurns);
}

}  // namespace
}  // namespace evring::base
