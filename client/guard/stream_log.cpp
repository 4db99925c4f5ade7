#include "client/guard/stream_log.hpp"

#include <utility>

namespace evring::client {

// A stream mostly goes round a few events, and taking a reference takes a lock.
void StreamLog::hold_unless_recent(Record record) {
  constexpr std::ptrdiff_t kRecent = 8;
  const auto recent = held_.rbegin() + std::min(std::ssize(held_), kRecent);
  if (std::ranges::find(held_.rbegin(), recent, record.hold, &Record::hold) == recent) {
    held_.emplace_back(record);
  }
}

void StreamLog::sweep() {
  std::erase_if(waits, [](const GuardedWait& each) {
    return each.record.outcome() == shm::Outcome::kCompleted;
  });
  std::erase_if(records, [this](const GuardedRecord& each) {
    return waits.empty() || each.number < waits.front().number ||
           each.record.outcome() != shm::Outcome::kPending;
  });
  // With room first, so that nothing can fail once the old references are on their way out.
  std::vector<HeldRecord> old;
  old.reserve(waits.size() + records.size());
  std::swap(held_, old);
  for (const GuardedWait& wait : waits) {
    hold(wait.record);
  }
  for (const GuardedRecord& made : records) {
    hold(made.record);
  }
}

}  // namespace evring::client
