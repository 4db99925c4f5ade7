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
  return {Code::kNotFound, concat("no event, buffer or channel is named \"", name, "\"")};
}

void PendingCalls::for_record(CallId call, const Pin& event, std::uint64_t sequence,
                              base::Nanos timeout, Answer answer, const shm::ProcessInfo& caller) {
  const Instant now = environment_.now();
  records_.add(call, &*event.ring(), now,
               {event, sequence, now, timeout, std::move(answer), caller});
}

void PendingCalls::for_name(CallId call, const std::string& name, base::Nanos timeout,
                            Answer answer, const NameWaiter& waiter) {
  for (const CallId previous : between_calls_.waiting_for(name)) {
    if (between_calls().at(previous).waiter.process.pid == waiter.process.pid) {
      between_calls_.erase(previous);
      break;
    }
  }
  const Instant now = environment_.now();
  const Instant since = now - std::clamp(waiter.waited, base::Nanos(0), now - Instant());
  names_.add(call, name, base::later(now, timeout), {name, since, std::move(answer), waiter});
}

void PendingCalls::name_appeared(const std::string& name, const Pin& event) {
  for (const CallId call : names_.waiting_for(name)) {
    name_waits().at(call).answer.succeed(event.handle());
    names_.erase(call);
  }
  for (const CallId call : between_calls_.waiting_for(name)) {
    between_calls_.erase(call);
  }
}

void PendingCalls::event_deleted(const Pin& event) {
  for (const CallId call : records_.waiting_for(&*event.ring())) {
    if (const RecordWait& wait = record_waits().at(call); check(wait, environment_.now())) {
      wait.answer.fail({Code::kNotFound, concat("the event was deleted before record ",
                                                wait.sequence, " was made")});
    }
    records_.erase(call);
  }
}

void PendingCalls::note_change(const shm::RingRef& ring) {
  for (const CallId call : records_.waiting_for(&*ring)) {
    records_.set_due(call, Instant());
  }
}

void PendingCalls::note_change_of_all() {
  for (const auto& [call, wait] : record_waits()) {
    records_.set_due(call, Instant());
  }
}

Instant PendingCalls::poll(Instant now) {
  for (const CallId call : records_.due_at(now)) {
    if (const std::optional<Instant> again = check(record_waits().at(call), now)) {
      records_.set_due(call, *again);
    } else {
      records_.erase(call);
    }
  }
  for (const CallId call : names_.due_at(now)) {
    const NameWait& wait = name_waits().at(call);
    wait.answer.fail(no_such_name(wait.name));
    if (wait.waiter.goes_on && between_calls().size() < environment_.limits.waits_per_domain) {
      between_calls_.add(call, wait.name, now + kMaxTimeBetweenCalls,
                         {wait.name, wait.since, {}, wait.waiter});
    }
    names_.erase(call);
  }
  for (const CallId call : between_calls_.due_at(now)) {
    between_calls_.erase(call);
  }
  return std::min({records_.next_due(), names_.next_due(), between_calls_.next_due()});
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
