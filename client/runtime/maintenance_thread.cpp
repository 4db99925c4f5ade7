#include "client/runtime/maintenance_thread.hpp"

#include <algorithm>
#include <thread>

namespace evring::client {

using namespace std::chrono_literals;

void MaintenanceThread::stop() {
  thread_.stop();
  // By the system clock, since GCC 12's ThreadSanitizer misses a timed lock by the steady one.
  const std::unique_lock round_is_over(in_round_, std::chrono::system_clock::now() + 1s);
}

void MaintenanceThread::make_round() {
  const base::Instant start = base::Clock::now();
  if (const std::scoped_lock lock(in_round_); !thread_.is_stopped()) {
    sessions_.for_each([](Session& session) {
      session.deadlines.sweep();
      session.wait_report.report_stream_waits();
    });
    faults_.look();
  }
  // With very many events a round is long, and still gets a fiftieth of a core at most.
  std::this_thread::sleep_until(
      start + std::clamp<base::Nanos>(50 * (base::Clock::now() - start), 100ms, 1s));
}

}  // namespace evring::client
