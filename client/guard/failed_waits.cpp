#include "client/guard/failed_waits.hpp"

#include <algorithm>
#include <string_view>

namespace evring::client {
namespace {

using base::Code;

// How long the program has to learn of a failure by itself, while the stream stands still.
constexpr auto kTimeToCheck = std::chrono::seconds(1);

constexpr std::size_t kTellingsKept = 1024;

// A program that gives status words need never be told of its failures.
constexpr std::size_t kExcusedKeptPerStream = 64;

// While a graph's failed wait stands still, the records of other streams get this long to show that
// they are not behind it, by completing.
constexpr auto kTimeForBystanders = std::chrono::milliseconds(250);

// A fence that is still held after this long is taken to be held on purpose.
constexpr auto kTimeToDrop = std::chrono::milliseconds(100);

constexpr std::string_view kBehindAFailedWait = "it was recorded behind a failed wait: ";

}  // namespace

FailedWaits::Identity FailedWaits::identity_of(const shm::Report& report) noexcept {
  // A process that goes takes many events with it, but one that aborts may do so again and again.
  const bool is_about_a_process =
      report.cause != Code::kAborted && report.culprit.pid != 0 && report.culprit.host.empty();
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

void FailedWaits::decide(const ByGate& enqueued, Decisions& decisions) {
  const base::Instant now = base::Clock::now();
  update_unchecked(enqueued, now);
  std::map<StreamKey, std::uint64_t> first_held_back;
  for (Failure& failure : failures_) {
    failure.break_due_events(now);
    decisions.is_waiting = decisions.is_waiting || !failure.is_settled();
    if (const Wait& wait = failure.wait;
        !failure.is_settled() && !failure.has_passed && !wait.stream.is_any()) {
      std::uint64_t& first = first_held_back.try_emplace(wait.stream, wait.number).first->second;
      first = std::min(first, wait.number);
      decisions.limits[wait.gate] = std::min(decisions.limits[wait.gate], wait.number - 1);
    }
  }
  for (Failure& failure : failures_) {
    const auto first = first_held_back.find(failure.wait.stream);
    if (failure.is_settled() &&
        (first == first_held_back.end() || failure.wait.number < first->second)) {
      failure.has_passed = true;
      if (failure.wait.let_pass) {
        decisions.passing_replays.push_back(std::exchange(failure.wait.let_pass, {}));
      }
    }
  }
  failures_.remove_if([](const Failure& each) { return each.is_told() && each.behind.empty(); });
  forget_surplus();
}

// To take charge of one wait is to take charge of those that the same failure has ended on the same
// stream, such as the wait inside a shared tensor. A held fence also covers its other waits.
void FailedWaits::update_unchecked(const ByGate& enqueued, base::Instant now) {
  Cover checked;
  Cover held;
  // Even a program that ignores a fence holds it during the wait's call, and for a moment after.
  // That must not let go of work that is standing behind another wait.
  Cover kept;
  for (const Failure& failure : failures_) {
    const Wait& wait = failure.wait;
    if (wait.responsibility->is_checked) {
      checked.streams.emplace(wait.stream, identity_of(failure.report));
    }
    if (wait.responsibility->owner != nullptr) {
      held.add(failure);
      if (now - failure.noticed_at >= kTimeToDrop &&
          (wait.stream.is_any() || enqueued[wait.gate] >= wait.number)) {
        kept.add(failure);
      }
    }
  }
  for (Failure& failure : failures_) {
    failure.is_excused = failure.is_excused || checked.covers(failure);
    const bool is_in_charge = failure.is_told() || failure.is_excused ||
                              failure.wait.responsibility->owner != nullptr ||
                              (failure.has_passed ? held : kept).covers(failure);
    failure.unchecked_since =
        is_in_charge ? std::nullopt : std::optional(failure.unchecked_since.value_or(now));
  }
}

void FailedWaits::Cover::add(const Failure& failure) {
  streams.emplace(failure.wait.stream, identity_of(failure.report));
  fences.insert(failure.awaited);
}

bool FailedWaits::Cover::covers(const Failure& failure) const {
  return streams.contains({failure.wait.stream, identity_of(failure.report)}) ||
         fences.contains(failure.awaited);
}

// The oldest stay, since theirs is the culprit that later records name.
void FailedWaits::forget_surplus() {
  std::map<StreamKey, std::size_t> kept;
  failures_.remove_if([&](const Failure& each) {
    return each.is_excused && each.has_passed && each.behind.empty() &&
           ++kept[each.wait.stream] > kExcusedKeptPerStream;
  });
}

std::optional<FailedWaits::Unchecked> FailedWaits::find_unchecked() {
  const auto found = std::ranges::find_if(failures_, [](const Failure& each) {
    return each.unchecked_since &&
           (each.has_passed || base::Clock::now() - *each.unchecked_since >= kTimeToCheck);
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
  return {unchecked.wait.stream.context, unchecked.error, unchecked.has_passed};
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
  shm::wake_daemon(ring);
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
