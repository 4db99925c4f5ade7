#include "client/wait/watcher.hpp"

#include <algorithm>

#include "client/session/session.hpp"

namespace evring::client {

void Watcher::add(const Record& record, Key key, Action action) {
  std::unique_lock lock(mutex_);
  last_change_ = base::Clock::now();
  const std::uint64_t serial = next_serial_++;
  const auto entry = entries_.emplace_hint(entries_.end(), serial,
                                           Entry{record, key, std::move(action), last_change_});
  by_ring_.emplace(std::tuple(&*record.ring(), record.position, serial), entry);
  by_owner_.emplace(std::tuple(key.owner, key.tag, serial), entry);
  report(entry->second);
  due_.push_back(&*record.ring());
  const bool is_first_due = due_.size() == 1;
  lock.unlock();
  if (is_first_due) {
    base::futex_ring(added_);
  }
}

void Watcher::post(std::function<void()> action) {
  std::unique_lock lock(mutex_);
  posted_.push_back(std::move(action));
  lock.unlock();
  base::futex_ring(added_);
}

void Watcher::cancel(const void* owner, std::optional<std::uint64_t> tag) {
  Entries cancelled;
  const std::scoped_lock lock(mutex_);
  const auto end = by_owner_.upper_bound({owner, tag.value_or(UINT64_MAX), UINT64_MAX});
  for (auto next = by_owner_.lower_bound({owner, tag.value_or(0), 0}); next != end;) {
    move_out((next++)->second, cancelled);
  }
}

void Watcher::report(Entry& entry) noexcept {
  if (entry.key.is_reported) {
    entry.record.hold->session->wait_report.report(entry.place, WaitReport::Who::kAlternative,
                                                   entry.record.waited_for_since(entry.since));
  }
}

void Watcher::move_out(Entries::iterator entry, Entries& to) {
  const auto& [serial, moved] = *entry;
  by_ring_.erase({&*moved.record.ring(), moved.record.position, serial});
  by_owner_.erase({moved.key.owner, moved.key.tag, serial});
  to.insert(entries_.extract(entry));
}

void Watcher::act_or_sleep() {
  const base::FutexValue added{&added_, added_.load()};
  Entries finished;
  std::unique_lock lock(mutex_);
  const base::Instant now = base::Clock::now();
  const bool has_napped = !on_gpu_.empty();
  find_due_rings(now);
  for (const shm::Ring* ring : due_) {
    look_at(ring, finished);
  }
  due_.clear();
  if (!finished.empty() && has_napped) {
    naps_.note_finished_wait(now - last_change_);
  }
  last_change_ = finished.empty() ? last_change_ : now;
  if (!on_gpu_.empty()) {
    static thread_local const base::TimerSlack punctual;
    end_of_nap_ = std::min(end_of_nap_, base::Clock::now() + naps_.nap_after(now - last_change_));
  }
  const bool is_idle = entries_.empty();
  const std::vector<std::function<void()>> posted = std::exchange(posted_, {});
  lock.unlock();
  for (const auto& [serial, entry] : finished) {
    entry.action(entry.outcome);
  }
  for (const auto& action : posted) {
    action();
  }
  if (!finished.empty() || !posted.empty()) {
    return;
  }
  if (is_idle) {
    base::futex_wait(added_, added.expected, base::kNever);
  } else {
    std::ignore = sleep_.sleep(std::min(end_of_nap_, next_full_look_), &added);
  }
}

void Watcher::find_due_rings(base::Instant now) {
  if (now >= next_full_look_ || !sleep_.read_news(due_)) {
    sleep_ = {};
    next_full_look_ = now + kLongestSleep;
    for (auto& [serial, entry] : entries_) {
      due_.push_back(&*entry.record.ring());
      report(entry);
    }
  }
  if (now >= end_of_nap_) {
    due_.insert(due_.end(), on_gpu_.begin(), on_gpu_.end());
    on_gpu_.clear();
    end_of_nap_ = base::kNever;
  }
  std::ranges::sort(due_);
  due_.erase(std::ranges::unique(due_).begin(), due_.end());
}

void Watcher::look_at(const shm::Ring* ring, Entries& finished) {
  bool is_on_gpu = false;
  for (auto next = by_ring_.lower_bound({ring, 0, 0});
       next != by_ring_.end() && std::get<0>(next->first) == ring;) {
    const Entries::iterator entry = (next++)->second;
    const Record& record = entry->second.record;
    entry->second.outcome = sleep_.watch(record);
    if (entry->second.outcome != shm::Outcome::kPending) {
      move_out(entry, finished);
    } else if (record.position > shm::last_claimed(*ring)) {
      break;  // It has not been made, and neither have the rest.
    } else {
      is_on_gpu = is_on_gpu || record.may_be_on_gpu();
    }
  }
  if (is_on_gpu) {
    on_gpu_.push_back(ring);
  }
}

}  // namespace evring::client
