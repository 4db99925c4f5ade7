#include "daemon/os/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"

namespace evring::daemon {
namespace {

constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                spdlog::level::err};
constexpr std::array kJournalPriorities = {"<7>", "<6>", "<4>", "<3>"};

std::atomic<bool> to_journal = false;

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("evringd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_level(spdlog::level::off);
    return made;
  }();
  return instance;
}

}  // namespace

void start_logging(Severity least) {
  to_journal = std::getenv("JOURNAL_STREAM") != nullptr;
  logger().set_pattern(to_journal ? "%v" : "%Y-%m-%d %H:%M:%S.%e %l: %v");
  logger().set_level(kLevels.at(static_cast<std::size_t>(least)));
}

void log(Severity severity, const std::string& message) {
  const auto index = static_cast<std::size_t>(severity);
  logger().log(kLevels.at(index), to_journal ? kJournalPriorities.at(index) + message : message);
}

void log_fatal(const char* message) noexcept {
  std::fprintf(stderr, "%s%s\n", to_journal ? kJournalPriorities.back() : "evringd: ", message);
}

void ThrottledLog::write(Severity severity, const std::string& message) {
  constexpr std::uint64_t kLinesPerWindow = 20;
  if (const base::Instant now = base::Clock::now(); now >= window_end_) {
    if (lines_in_window_ > kLinesPerWindow) {
      log(Severity::kWarning,
          base::concat(prefix_, lines_in_window_ - kLinesPerWindow, " lines were left out"));
    }
    window_end_ = now + std::chrono::seconds(10);
    lines_in_window_ = 0;
  }
  if (++lines_in_window_ <= kLinesPerWindow) {
    log(severity, prefix_ + message);
  }
}

}  // namespace evring::daemon
