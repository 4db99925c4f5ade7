#include "client/wait/host_wait.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <optional>

#include "base/futex.hpp"
#include "base/interruption.hpp"
#include "base/nap_schedule.hpp"
#include "client/session/session.hpp"
#include "client/wait/reported_wait.hpp"
#include "shm/inbox.hpp"

namespace evring::client {
namespace {

using namespace std::chrono_literals;
using base::Clock;
using base::Instant;
using base::TimerSlack;

// Longer than a futex takes to wake, so that two threads that answer each other get back to
// spinning, and short enough to cost little when the other is not running.
constexpr auto kSpinTime = 30us;

// A plain sleep costs an eighth less CPU than one on a futex, but a failure cannot cut it short.
constexpr auto kLongestPlainNap = 60us;

// Where threads outnumber cores, a spin takes the core from the very thread that it waits for. So
// a thread whose spins keep failing skips more and more of them, and tries again now and then.
class SpinBackoff {
 public:
  bool is_worth_trying() noexcept {
    if (skips_ == 0) {
      return true;
    }
    --skips_;
    return false;
  }

  bool note(bool has_paid_off) noexcept {
    failures_ = has_paid_off ? failures_ / 2 : std::min(failures_ + 1, kMostFailures);
    skips_ = has_paid_off ? 0 : (1U << failures_) / 8;
    return has_paid_off;
  }

 private:
  static constexpr unsigned kMostFailures = 8;  // Then one wait in 33 spins.

  unsigned failures_ = 0;
  unsigned skips_ = 0;
};

constinit thread_local SpinBackoff spin_backoff;
constinit thread_local base::NapSchedule naps;

bool spin_until(const auto& is_done, Instant until) noexcept {
  do {
    for (int i = 0; i < 32; ++i) {
      if (is_done()) {
        return true;
      }
      base::cpu_relax();
    }
  } while (Clock::now() < until);
  return false;
}

bool spin_briefly(Record record, const auto& is_done, Instant until) noexcept {
  if (naps.expects_long_wait() && record.may_be_on_gpu()) {
    return false;
  }
  if (spin_backoff.is_worth_trying()) [[likely]] {
    return spin_backoff.note(spin_until(is_done, until));
  }
  return record.may_be_on_gpu() && spin_until(is_done, until);  // A GPU needs no core.
}

// Calls `pause(until)` until `is_done()`. A pause returns whether a signal handler has run.
bool repeat(const auto& pause, const auto& is_done, Instant start, base::Deadline deadline) {
  base::Interruption interruption(start);
  for (;;) {
    const bool was_signalled = pause(std::min(deadline.at(), interruption.due()));
    if (is_done()) {
      return true;
    }
    if (deadline.passed() || interruption.is_wanted(was_signalled)) {
      return is_done();
    }
  }
}

// The naps of one wait.
class Napping {
 public:
  explicit Napping(Instant start) noexcept : start_(start) {}

  // When to look again if nobody wakes the thread.
  Instant next_look(bool awaits_gpu) noexcept {
    const Instant now = Clock::now();
    if (!awaits_gpu) {
      return now + kLongestSleep;
    }
    if (!timer_slack_) {
      timer_slack_.emplace();
    }
    return now + naps.nap_after(now - start_);
  }

  bool note_end(bool has_finished) const noexcept {
    if (has_finished && timer_slack_) {
      naps.note_finished_wait(Clock::now() - start_);
    }
    return has_finished;
  }

 private:
  const Instant start_;
  std::optional<TimerSlack> timer_slack_;
};

// Returns whether a signal handler has run. `until` is asked once the sleep has been announced.
bool sleep_on(shm::Ring& ring, const auto& is_done, const auto& until) noexcept {
  const std::uint32_t word = shm::announce_sleep(ring, shm::kSleeping);
  return !is_done() && base::futex_wait(ring.wake, word, until());
}

// For something that a host thread will do.
bool sleep_until(const auto& is_done, shm::Ring& ring, base::Deadline deadline) noexcept {
  while (!is_done() && !deadline.passed()) {
    sleep_on(ring, is_done,
             [&] { return std::min<Instant>(deadline.at(), Clock::now() + kLongestSleep); });
  }
  return is_done();
}

bool await(Record record, const auto& is_done, evring_wait_policy policy, base::Deadline deadline) {
  ReportedWait visible(record);
  const Instant start = Clock::now();
  if (start >= deadline.at()) {
    return is_done();
  }
  if (policy != EVRING_WAIT_BLOCKING &&
      spin_briefly(record, is_done, std::min<Instant>(start + kSpinTime, deadline.at()))) {
    return true;
  }
  Napping napping(start);
  const auto pause = [&](Instant until) {
    visible.report(start);
    if (policy == EVRING_WAIT_SPIN) {
      spin_until(is_done, std::min<Instant>(until, Clock::now() + kLongestSleep));
      return false;
    }
    if (record.may_be_on_gpu()) {
      if (const Instant look = std::min(until, napping.next_look(true));
          look < Clock::now() + kLongestPlainNap) {
        return base::sleep_until(look);
      }
    }
    return sleep_on(*record.ring(), is_done,
                    [&] { return std::min(until, napping.next_look(record.may_be_on_gpu())); });
  };
  return napping.note_end(repeat(pause, is_done, start, deadline));
}

}  // namespace

shm::Outcome await_outcome(Record record, evring_wait_policy policy, base::Deadline deadline) {
  shm::Outcome outcome = shm::Outcome::kPending;
  const auto is_over = [&outcome, &ring = *record.ring(), position = record.position] {
    outcome = shm::outcome_of(ring, position);
    return outcome != shm::Outcome::kPending;
  };
  await(record, is_over, policy, deadline);
  return outcome;
}

bool await_made(Record record, evring_wait_policy policy, base::Deadline deadline) {
  // The outcome too: a recorder can die after its GPU has the write and before it has published it.
  const auto is_made = [&] {
    return record.ring()->read.load() >= record.position ||
           record.outcome() != shm::Outcome::kPending;
  };
  return await(record, is_made, policy, deadline);
}

bool await_refresh(Record next, base::Deadline deadline) {
  const shm::RingRef& ring = next.ring();
  const std::uint64_t asked = ++ring->refreshes_asked;
  shm::notify(ring);
  const auto is_answered = [&] {
    return ring->refreshes_done.load() >= asked || ring->phase.load() == shm::kReleased;
  };
  return await(next, is_answered, EVRING_WAIT_BLOCKING, deadline);
}

bool await_outcome_briefly(Record record, base::Deadline deadline) noexcept {
  return sleep_until([&] { return record.outcome() != shm::Outcome::kPending; }, *record.ring(),
                     deadline);
}

void await_break(const shm::RingRef& ring, base::Deadline deadline) noexcept {
  sleep_until([&] { return ring->phase.load() == shm::kReleased; }, *ring, deadline);
}

bool await_any(std::span<const Record> records, base::Deadline deadline,
               const std::function<void()>& before_sleep) {
  const auto is_any_over = [&] {
    return std::ranges::any_of(
        records, [](const Record& record) { return record.outcome() != shm::Outcome::kPending; });
  };
  const Instant start = Clock::now();
  if (start >= deadline.at()) {
    return is_any_over();
  }
  const bool is_long =
      naps.expects_long_wait() && std::ranges::any_of(records, &Record::may_be_on_gpu);
  for (Instant now = start; !is_long && now - start < kSpinTime; now = Clock::now()) {
    if (is_any_over()) {
      return true;
    }
    if (now >= deadline.at()) {
      return false;
    }
  }

  Napping napping(start);
  const auto pause = [&](Instant until) {
    before_sleep();
    MultiRingSleep sleep;
    bool is_nap = false;
    for (const Record& record : records) {
      if (sleep.watch(record) != shm::Outcome::kPending) {
        return false;
      }
      is_nap = is_nap || record.may_be_on_gpu();
    }
    return sleep.sleep(std::min(until, napping.next_look(is_nap)));
  };
  return napping.note_end(repeat(pause, is_any_over, start, deadline));
}

shm::Outcome MultiRingSleep::watch(const Record& record) {
  const ClientSlot& slot = record.hold->session->slot;
  if (std::ranges::find(sources_, &slot.arena, &Source::arena) == sources_.end()) {
    Source& source = sources_.emplace_back(
        Source{&slot.arena, slot.arena.header().activity.load(), slot.arena.inbox(slot.client)});
    if (source.inbox != nullptr) {
      source.bell = source.inbox->bell.load();
      source.ticket = source.inbox->next.load();
    }
  }
  shm::announce_watch(*record.ring(), slot.client);
  return record.outcome();
}

bool MultiRingSleep::read_news(std::vector<const shm::Ring*>& rings) {
  return std::ranges::all_of(sources_, [&](Source& source) {
    if (source.arena->header().activity.load() != source.activity) {
      return false;
    }
    if (source.inbox == nullptr) {
      return true;
    }
    source.bell = source.inbox->bell.load();
    const std::uint32_t count = source.arena->table(shm::Resource::kRings).count;
    return shm::read_inbox(*source.inbox, source.ticket, [&](std::uint32_t ring) {
      rings.push_back(&source.arena->ring(ring % count));
    });
  });
}

bool MultiRingSleep::sleep(Instant until, const base::FutexValue* also) const {
  // The likeliest word comes first, for kernels that can sleep on only one.
  boost::container::small_vector<base::FutexValue, 4> words;
  for (const Source& source : sources_) {
    words.push_back({&source.arena->header().activity, source.activity});
    if (source.inbox != nullptr) {
      words.insert(source.arena->do_all_leave_hints() ? words.begin() : words.end(),
                   {&source.inbox->bell, source.bell});
    }
  }
  if (also != nullptr) {
    words.push_back(*also);
  }
  return base::futex_wait_any({words.data(), words.size()}, until);
}

}  // namespace evring::client
