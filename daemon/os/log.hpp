// The daemon's log.
#pragma once

#include <cstdint>
#include <string>

#include "base/clock.hpp"

namespace evring::daemon {

enum class Severity : std::uint8_t { kDebug, kInfo, kWarning, kError };

// Logs to stderr, in the journal's form if that is where stderr goes.
void start_logging(Severity least);
void log(Severity severity, const std::string& message);
// Says why the daemon exits, whatever the log level.
void log_fatal(const char* message) noexcept;

// A log for lines that clients can cause. After 20 in ten seconds, it only counts them. Not
// thread-safe.
class ThrottledLog {
 public:
  explicit ThrottledLog(std::string prefix) : prefix_(std::move(prefix)) {}

  void write(Severity severity, const std::string& message);

 private:
  std::string prefix_;
  base::Instant window_end_;
  std::uint64_t lines_in_window_ = 0;
};

}  // namespace evring::daemon
