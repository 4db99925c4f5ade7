#include "daemon/events/pending_calls.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "shm/breaking.hpp"
#include "shm/ring.hpp"

namespace evring::daemon {

using base::Code;
using base::concat;

// A waiter that has not called again by then has been interrupted, or has died.
constexpr auto kMaxTimeBetweenCalls = std::chrono::milliseconds(500);

base::Error no_such_name(const std::string& name) {
  return {Code::kNotFound, concat("no event is named \"", name, "\"")};
}

void PendingCalls::for_record(CallId call, const Pin& event, std::uint64_t sequence,
                              base::Nanos timeout, Answer answer, const shm::ProcessInfo& caller) {
  records_.emplace(
      call, RecordWait{event, sequence, environment_.now(), timeout, std::move(answer), caller});
}

void PendingCalls::for_name(CallId call, const std::string& name, base::Nanos timeout,
                            Answer answer, const NameWaiter& waiter) {
  const auto previous = std::ranges::find_if(between_calls_, [&](const auto& entry) {
    return entry.second.name == name && entry.second.waiter.process.pid == waiter.process.pid;
  });
  if (previous != between_calls_.end()) {
    between_calls_.erase(previous);
  }
  const Instant now = environment_.now();
  const Instant since = now - std::clamp(waiter.waited, base::Nanos(0), now - Instant());
  names_.emplace(call, NameWait{name, since, base::later(now, timeout), std::move(answer), waiter});
}

void PendingCalls::name_appeared(const std::string& name, const Pin& event) {
  std::erase_if(names_, [&](const auto& entry) {
    const bool wanted = entry.second.name == name;
    if (wanted) {
      entry.second.answer.succeed(event.handle());
    }
    return wanted;
  });
  std::erase_if(between_calls_, [&](const auto& entry) { return entry.second.name == name; });
}

void PendingCalls::event_deleted(const Pin& event) {
  std::erase_if(records_, [&](const auto& entry) {
    const RecordWait& wait = entry.second;
    if (wait.event.key() != event.key()) {
      return false;
    }
    if (check(wait, environment_.now())) {
      wait.answer.fail({Code::kNotFound, concat("the event was deleted before record ",
                                                wait.sequence, " was made")});
    }
    return true;
  });
}

Instant PendingCalls::poll(Instant now) {
  Instant next = base::kNever;
  std::erase_if(records_, [&](const auto& entry) {
    const std::optional<Instant> again = check(entry.second, now);
    next = std::min(next, again.value_or(base::kNever));
    return !again;
  });
  std::erase_if(names_, [&](const auto& entry) {
    const NameWait& wait = entry.second;
    if (now >= wait.until) {
      wait.answer.fail(no_such_name(wait.name));
      if (wait.waiter.goes_on && between_calls_.size() < environment_.limits.waits_per_domain) {
        between_calls_.emplace(
            entry.first,
            NameWait{wait.name, wait.since, now + kMaxTimeBetweenCalls, {}, wait.waiter});
      }
      return true;
    }
    next = std::min(next, wait.until);
    return false;
  });
  std::erase_if(between_calls_, [&](const auto& entry) { return now >= entry.second.until; });
  for (const auto& [call, wait] : between_calls_) {
    next = std::min(next, wait.until);
  }
  return next;
}

std::optional<Instant> PendingCalls::check(const RecordWait& wait, Instant now) {
  const shm::RingRef& ring = wait.event.ring();
  const std::uint64_t position = wait.event.base() + wait.sequence;
  const Instant until = base::later(wait.since, wait.timeout);
  shm::announce_watch(*ring, shm::kNoClient);
  switch (shm::outcome_of(*ring, position)) {
    case shm::Outcome::kCompleted: {
      shm::Handle record = wait.event.handle();
      record.sequence = wait.sequence;
      wait.answer.succeed(record);
      return std::nullopt;
    }
    case shm::Outcome::kFailed:
      wait.answer.fail(shm::BrokenError(ring, wait.sequence));
      return std::nullopt;
    case shm::Outcome::kPending:
      break;
  }
  if (now >= until) {
    wait.answer.fail({Code::kTimeout, concat("record ", wait.sequence, " did not complete within ",
                                             base::seconds_text(wait.timeout))});
    return std::nullopt;
  }
  const bool may_be_on_gpu = shm::last_on_gpu(*ring) >= position;
  return may_be_on_gpu ? std::min(until, next_poll(wait.since, now, std::chrono::milliseconds(10)))
                       : until;
}

}  // namespace evring::daemon
