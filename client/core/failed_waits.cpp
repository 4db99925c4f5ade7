#include "client/core/failed_waits.hpp"

#include <algorithm>
#include <set>
#include <string_view>

namespace evring::client {
namespace {

using base::Code;

constexpr std::size_t kTellingsKept = 1024;

// A program that gives status words need never be told of its failures.
constexpr std::size_t kExcusedKeptPerStream = 64;

// While a graph's failed wait stands still, the records of other streams get this long to show that
// they are not behind it, by completing.
constexpr auto kTimeForBystanders = std::chrono::milliseconds(250);

constexpr std::string_view kBehindAFailedWait = "it was recorded behind a failed wait: ";

}  // namespace

FailedWaits::Identity FailedWaits::identity_of(const shm::Report& report) noexcept {
  // A process that goes takes many events with it, but one that aborts may do so again and again.
  const bool is_about_a_process = report.cause != Code::kAborted && report.culprit.pid != 0;
  return {report.cause, is_about_a_process ? report.culprit.pid : report.origin};
}

bool FailedWaits::holds_back(const StreamKey& stream) const noexcept {
  return std::ranges::any_of(failures_, [&](const Failure& each) {
    return each.wait.stream == stream && !each.has_passed;
  });
}

void FailedWaits::add(Wait wait, const Record& awaited, std::span<const HeldRecord> also_behind) {
  const shm::BrokenError error(awaited.ring(), awaited.position - awaited.hold->base);
  Failure failure{std::move(wait),
                  error.report(),
                  base::concat(base::name_of(error.code()), ": ", error.what()),
                  {awaited.hold, awaited.position},
                  base::Clock::now()};
  const auto telling = std::ranges::find_if(tellings_, [&](const Telling& each) {
    return each.number > failure.wait.number && each.identity == identity_of(failure.report);
  });
  failure.told_at = telling != tellings_.end() ? telling->number : kNotTold;
  for (const Record& record : also_behind) {
    failure.put_behind({record, failure.wait.number});
  }
  failures_.push_back(std::move(failure));
}

bool FailedWaits::take_if_behind(const StreamKey& stream, const GuardedRecord& record) {
  const auto ahead = std::ranges::find_if(failures_, [&](const Failure& each) {
    return each.wait.stream.overlaps(stream) && each.wait.number <= record.number &&
           record.number < each.told_at;
  });
  if (ahead == failures_.end()) {
    return false;
  }
  ahead->put_behind(record);
  return true;
}

void FailedWaits::note_told(const shm::Report& report, std::uint64_t number) {
  const Identity identity = identity_of(report);
  for (Failure& failure : failures_) {
    if (!failure.is_told() && identity_of(failure.report) == identity) {
      failure.told_at = number;
    }
  }
  // A program that polls a broken event must not push out the other tellings.
  const bool is_repeat = std::exchange(last_told_, number) + 1 == number && !tellings_.empty() &&
                         tellings_.back().identity == identity;
  if (!is_repeat) {
    tellings_.push_back({identity, number});
  }
  if (tellings_.size() > kTellingsKept) {
    tellings_.pop_front();
  }
}

void FailedWaits::decide(Decisions& decisions) {
  const base::Instant now = base::Clock::now();
  find_who_is_in_charge(now);
  for (Failure& failure : failures_) {
    failure.break_due_events(now);
    const bool is_settled = failure.behind.empty() && !failure.unchecked_since;
    decisions.is_waiting = decisions.is_waiting || !is_settled;
    failure.has_passed = failure.has_passed || is_settled;
    Wait& wait = failure.wait;
    if (failure.has_passed && wait.let_pass) {
      decisions.passing_replays.push_back(std::exchange(wait.let_pass, {}));
    } else if (!failure.has_passed && !wait.stream.is_any()) {
      decisions.limits[wait.gate] = std::min(decisions.limits[wait.gate], wait.number - 1);
    }
  }
  failures_.remove_if([](const Failure& each) { return each.is_told() && each.behind.empty(); });
  forget_surplus();
}

// To take charge of one wait is to take charge of those that the same failure has ended on the same
// stream, such as the wait inside a shared tensor. A held fence also covers its other waits.
void FailedWaits::find_who_is_in_charge(base::Instant now) {
  std::set<std::pair<StreamKey, Identity>> checked;
  std::set<std::pair<StreamKey, Identity>> held;
  std::set<Place> held_fences;
  for (const Failure& failure : failures_) {
    if (failure.wait.charge->is_checked) {
      checked.emplace(failure.wait.stream, identity_of(failure.report));
    }
    if (failure.wait.charge->holder != nullptr) {
      held.emplace(failure.wait.stream, identity_of(failure.report));
      held_fences.insert(failure.awaited);
    }
  }
  for (Failure& failure : failures_) {
    const std::pair on_its_stream(failure.wait.stream, identity_of(failure.report));
    failure.is_excused = failure.is_excused || checked.contains(on_its_stream);
    const bool is_in_charge = failure.is_told() || failure.is_excused ||
                              held.contains(on_its_stream) || held_fences.contains(failure.awaited);
    failure.unchecked_since =
        is_in_charge ? std::nullopt : std::optional(failure.unchecked_since.value_or(now));
  }
}

// The oldest stay, since theirs is the culprit that later records name.
void FailedWaits::forget_surplus() {
  std::map<StreamKey, std::size_t> kept;
  failures_.remove_if([&](const Failure& each) {
    return each.is_excused && each.has_passed && each.behind.empty() &&
           ++kept[each.wait.stream] > kExcusedKeptPerStream;
  });
}

std::optional<FailedWaits::Unchecked> FailedWaits::find_unchecked(base::Nanos patience) {
  const auto found = std::ranges::find_if(failures_, [&](const Failure& each) {
    return each.unchecked_since && base::Clock::now() - *each.unchecked_since >= patience;
  });
  return found != failures_.end() ? std::optional(give_up_on(*found)) : std::nullopt;
}

std::optional<FailedWaits::Unchecked> FailedWaits::find_untold() {
  const auto found = std::ranges::find_if(
      failures_, [](const Failure& each) { return !each.is_told() && !each.is_excused; });
  return found != failures_.end() ? std::optional(give_up_on(*found)) : std::nullopt;
}

// Otherwise the end of the context would break those events, and name this process as the culprit.
FailedWaits::Unchecked FailedWaits::give_up_on(const Failure& unchecked) {
  for (const Failure& failure : failures_) {
    if (failure.wait.stream.context == unchecked.wait.stream.context) {
      for (const auto& [place, behind] : failure.behind) {
        failure.break_event_of(behind.record);
      }
    }
  }
  return {unchecked.wait.stream.context, unchecked.error};
}

std::vector<std::function<void()>> FailedWaits::forget(const gpu::Context& context) {
  std::vector<std::function<void()>> replays;
  failures_.remove_if([&](Failure& each) {
    if (each.wait.stream.context == &context) {
      replays.push_back(std::exchange(each.wait.let_pass, {}));
    }
    return each.wait.stream.context == &context;
  });
  return replays;
}

void FailedWaits::Failure::put_behind(const GuardedRecord& made) {
  behind.emplace(Place(made.record.hold, made.record.position),
                 Behind{HeldRecord(made.record), made.predecessor});
}

// A break would fail the event's sound records too, and at the end of a stream of data they would
// be lost in silence.
bool FailedWaits::Failure::must_let_finish(const Behind& record, base::Instant now) const {
  if (wait.stream.is_any()) {
    return !has_passed && now - noticed_at < kTimeForBystanders &&
           record.record.position <= shm::last_claimed(*record.record.ring());
  }
  const auto [position, number] = record.predecessor;
  return position != 0 && number < wait.number &&
         Record{record.record.hold, position}.outcome() == shm::Outcome::kPending;
}

void FailedWaits::Failure::break_event_of(const Record& record) const {
  const shm::RingRef& ring = record.ring();
  if (ring->cause.load() != 0) {
    return;
  }
  shm::Report passed_on = report;
  if (!report.reason.starts_with(kBehindAFailedWait)) {
    passed_on.reason.insert(0, kBehindAFailedWait);
  }
  // ProducerClosed says that nothing before it is missing.
  const bool is_replayed = record.position > shm::last_claimed(*ring);
  if (report.cause == Code::kProducerClosed &&
      (is_replayed ? !wait.stream.is_any()
                   : shm::count_unfinished(*ring, record.hold->base, record.position - 1) != 0)) {
    passed_on.cause = Code::kAborted;
  }
  shm::request_break(ring, passed_on);
  shm::call_daemon(ring);
}

// A record stays until it is seen to have failed, and not merely until its ring is marked: only
// then are the gates of its own waiters shut against the signal that this stream is about to write.
void FailedWaits::Failure::break_due_events(base::Instant now) {
  std::erase_if(behind, [](const auto& each) {
    return each.second.record.outcome() != shm::Outcome::kPending;
  });
  const Hold* last_event = nullptr;
  for (const auto& [place, record] : behind) {
    if (std::exchange(last_event, place.first) != place.first && !must_let_finish(record, now)) {
      break_event_of(record.record);
    }
  }
}

}  // namespace evring::client
