#include "client/wait/watcher.hpp"

#include "client/session/session.hpp"

namespace evring::client {

void Watcher::add(const Record& record, Key key, Action action) {
  std::unique_lock lock(mutex_);
  last_change_ = base::Clock::now();
  fresh_.emplace(std::pair(key.owner, key.tag),
                 Entry{record, key.is_reported, std::move(action), last_change_});
  lock.unlock();
  base::futex_ring(added_);
}

void Watcher::cancel(const void* owner, std::optional<std::uint64_t> tag) {
  Entries cancelled;
  const std::scoped_lock lock(mutex_);
  for (Entries* entries : {&fresh_, &watched_}) {
    const auto end = entries->upper_bound({owner, tag.value_or(UINT64_MAX)});
    for (auto next = entries->lower_bound({owner, tag.value_or(0)}); next != end;) {
      cancelled.insert(entries->extract(next++));
    }
  }
}

void Watcher::act_or_sleep() {
  const base::FutexValue added{&added_, added_.load()};
  Entries finished;
  std::unique_lock lock(mutex_);
  if (fresh_.empty() && watched_.empty()) {
    lock.unlock();
    base::futex_wait(added_, added.expected, base::kNever);
    return;
  }
  if (sleep_.has_news() || base::Clock::now() >= next_look_) {
    sleep_ = {};
    next_look_ = base::kNever;
    take_finished(watched_, finished);
  }
  take_finished(fresh_, finished);
  watched_.merge(fresh_);
  last_change_ = finished.empty() ? last_change_ : base::Clock::now();
  const base::Instant since = last_change_;
  lock.unlock();
  next_look_ = std::min(next_look_, sleep_.next_look(since));
  for (const auto& [key, entry] : finished) {
    entry.action(entry.outcome);
  }
  if (finished.empty()) {
    MultiRingSleep sleep = sleep_;
    sleep.also_wake_on(added);
    sleep.sleep(since, next_look_);
  }
}

void Watcher::take_finished(Entries& from, Entries& finished) {
  for (auto next = from.begin(); next != from.end();) {
    const auto current = next++;
    Entry& entry = current->second;
    entry.outcome = sleep_.watch(entry.record);
    if (entry.outcome != shm::Outcome::kPending) {
      finished.insert(from.extract(current));
    } else if (entry.is_reported) {
      entry.record.hold->session->wait_report.report(entry.place, WaitReport::Who::kAlternative,
                                                     entry.record.waited_for_since(entry.since));
    }
  }
}

}  // namespace evring::client
