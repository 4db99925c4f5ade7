#pragma once

#include <cstdint>
#include <string>

#include "base/clock.hpp"

namespace evring::daemon {

enum class Severity : std::uint8_t { kDebug, kInfo, kWarning, kError };

// Logs to stderr, in the journal's form if that is where stderr goes.
void start_logging(Severity least);
void log(Severity severity, const std::string& message);
// Why the daemon exits, whatever the level: for a person at a terminal, or for the journal.
void log_fatal(const char* message) noexcept;

// For lines that clients can cause: beyond a few a second they are only counted. Not thread-safe.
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
