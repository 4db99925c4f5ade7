// Waiting that ends: no test blocks for longer than the hang guard.
#pragma once

#include <chrono>
#include <thread>

namespace evring::test {

// Far beyond what any step takes on a loaded machine: reaching it means a hang.
inline constexpr std::chrono::seconds kHangGuard{60};

// Polls until `predicate` holds, for states that announce themselves through no descriptor.
template <class Predicate>
[[nodiscard]] bool eventually(Predicate predicate, std::chrono::nanoseconds timeout = kHangGuard) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!predicate()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace evring::test
