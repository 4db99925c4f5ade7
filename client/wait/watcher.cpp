#include "client/wait/watcher.hpp"

#include "client/session/session.hpp"
#include "client/wait/host_wait.hpp"

namespace evring::client {
namespace {

// Entries are destroyed outside the lock, since that may close an event or a graph's wait.
template <class Entries>
Entries extract_if(Entries& entries, const auto& matches) {
  Entries extracted;
  for (auto next = entries.begin(); next != entries.end();) {
    if (const auto entry = next++; matches(*entry)) {
      extracted.splice(extracted.end(), entries, entry);
    }
  }
  return extracted;
}

}  // namespace

void Watcher::add(const Record& record, Key key, Action action) {
  std::unique_lock lock(mutex_);
  last_change_ = base::Clock::now();
  entries_.push_back({record, key, std::move(action), last_change_});
  lock.unlock();
  base::futex_ring(added_);
}

void Watcher::cancel(const void* owner, std::optional<std::uint64_t> tag) {
  std::list<Entry> cancelled;
  const std::scoped_lock lock(mutex_);
  cancelled = extract_if(entries_, [&](const Entry& entry) {
    return entry.key.owner == owner && entry.key.tag == tag.value_or(entry.key.tag);
  });
}

void Watcher::act_or_sleep() {
  const std::uint32_t added = added_.load();
  MultiRingSleep sleep;
  sleep.also_wake_on(added_);
  std::unique_lock lock(mutex_);
  if (entries_.empty()) {
    lock.unlock();
    base::futex_wait(added_, added, base::kNever);
    return;
  }
  const std::list<Entry> due = extract_if(entries_, [&](Entry& entry) {
    entry.outcome = sleep.watch(entry.record);
    if (entry.outcome == shm::Outcome::kPending && entry.key.is_reported) {
      entry.record.hold->session->wait_report.report(entry.place, WaitReport::Who::kAlternative,
                                                     entry.record.waited_for_since(entry.since));
    }
    return entry.outcome != shm::Outcome::kPending;
  });
  last_change_ = due.empty() ? last_change_ : base::Clock::now();
  const base::Instant since = last_change_;
  lock.unlock();
  for (const Entry& entry : due) {
    entry.action(entry.outcome);
  }
  if (due.empty()) {
    sleep.sleep(since, base::kNever);
  }
}

}  // namespace evring::client
