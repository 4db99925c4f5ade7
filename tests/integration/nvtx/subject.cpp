// A program to profile. It prints a line for each call, which the profiler adds to.
#include <array>
#include <chrono>
#include <cstdio>
#include <evring/evring.hpp>

namespace {

void call(const char* name, const auto& work) {
  std::printf("%s ", name);
  try {
    work();
    std::puts("returns");
  } catch (const evring::Timeout&) {
    std::puts("times out");
  }
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): the test reports it.
  constexpr std::chrono::milliseconds kTimeout{1};
  evring::Event event;
  const std::array unmade{event.fence(2), event.fence(3)};
  call("record", [&] { event.record(evring::kHost); });
  call("synchronize", [&] { event.synchronize(); });
  call("synchronize", [&] { unmade.front().synchronize(kTimeout); });
  call("wait_any", [&] { evring::wait_any(unmade, kTimeout); });
  call("flush", [] { evring::flush(); });
}
