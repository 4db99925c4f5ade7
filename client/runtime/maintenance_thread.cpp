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

bool MaintenanceThread::make_round() {
  const std::scoped_lock lock(in_round_);
  if (thread_.is_stopped()) {
    return true;
  }
  bool is_busy = !guard_.is_idle();
  sessions_.for_each([&](Session& session) {
    is_busy |= session.deadlines.sweep();
    is_busy |= session.wait_report.report_stream_waits();
  });
  return faults_.look() || is_busy;
}

void MaintenanceThread::make_round_and_sleep() {
  const base::Instant start = base::Clock::now();
  is_dormant_.store(start - last_busy_ >= 1s ? 1 : 0);
  if (make_round()) {
    is_dormant_.store(0);
    last_busy_ = start;
  } else if (is_dormant_.load() != 0) {
    base::futex_wait(is_dormant_, 1, base::kNever);
    last_busy_ = base::Clock::now();
    return;
  }
  // With very many events a round is long, and still gets a fiftieth of a core at most.
  std::this_thread::sleep_until(
      start + std::clamp<base::Nanos>(50 * (base::Clock::now() - start), 100ms, 1s));
}

}  // namespace evring::client
