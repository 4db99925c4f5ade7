#pragma once

#include "base/generation.hpp"
#include "client/session/journal.hpp"
#include "client/session/session.hpp"

namespace evring::client {

// A wait of the host for one record, as `evring trace` and `evring why` see it.
class ReportedWait {
 public:
  explicit ReportedWait(Record record) noexcept : record_(record) {
    journal(JournalStep::kHostWaitBegun, record_);
  }
  ReportedWait(const ReportedWait&) = delete;
  ReportedWait& operator=(const ReportedWait&) = delete;
  ~ReportedWait() {
    if (generation_ == base::Generation::current()) [[likely]] {
      journal(JournalStep::kHostWaitEnded, record_);
    }
  }

  // Before each sleep, since there may have been no room before the last.
  void report(base::Instant since, WaitReport::Who who = WaitReport::Who::kThread) noexcept {
    record_.hold->session->wait_report.report(place_, who, record_.waited_for_since(since));
  }

 private:
  const Record record_;
  const std::uint32_t generation_ = base::Generation::current();
  WaitReport::Place place_;
};

}  // namespace evring::client
