#include "client/guard/stream_guard.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "client/guard/unchecked.hpp"

namespace evring::client {
namespace {

using namespace std::chrono_literals;

constexpr auto kTidyPeriod = 100ms;
// Waking the thread costs a wait a system call, which only a program that waits rarely should pay.
constexpr auto kTimeToDormancy = 1s;

using Gates = FailedWaits::ByGate;

Gates read_gates(const Session& session) noexcept {
  Gates values{};
  std::ranges::copy(session.slot.shared().gates, values.begin());
  return values;
}

// A gate that the daemon has shut again since it was read stays shut, and the bell has rung.
void set_gates(const Session& session, Gates as_read, const Gates& limits) noexcept {
  for (std::uint32_t gate = 0; gate < shm::kGates; ++gate) {
    if (as_read[gate] != limits[gate]) {
      session.slot.shared().gates[gate].compare_exchange_strong(as_read[gate], limits[gate]);
    }
  }
}

// Stands for whichever record a graph makes next: it is over only once the event has broken.
Record next_replayed_record(const Hold& event) noexcept {
  return {&event, shm::last_claimed(*event.ring) + shm::kMaxAhead};
}

}  // namespace

// ---- Logging ------------------------------------------------------------------------------------

StreamGuard::GateWait StreamGuard::log_waits(StreamKey stream, std::span<const NewWait> waits,
                                             gpu::Verdict verdict) {
  Lock lock(mutex_);
  for (const NewWait& wait : waits) {
    guard(*wait.record.hold->session);
  }
  StreamLog& log = log_of(stream);
  const GateWait at_gate{next_number(), log.gate};
  for (const auto& [record, responsibility, is_reported] : waits) {
    GuardedWait& logged = log.add_wait(record, at_gate.number, responsibility);
    logged.verdict = verdict;
    logged.is_reported = is_reported;
  }
  if (std::ranges::any_of(waits, is_breaking, &NewWait::record)) {
    review_now(lock);
  }
  return at_gate;
}

void StreamGuard::withdraw(const StreamKey& stream, GateWait at_gate) noexcept {
  const Lock lock(mutex_);
  if (StreamLog* log = find_log(stream)) {
    std::erase_if(log->waits,
                  [&](const GuardedWait& each) { return each.number == at_gate.number; });
  }
}

bool StreamGuard::log_record_behind_waits(StreamKey stream, Record record,
                                          Predecessor predecessor) {
  Lock lock(mutex_);
  if (!failed_.empty() && failed_.take_if_behind(stream, {record, last_number(), predecessor}))
      [[unlikely]] {
    review_now(lock);
    return false;
  }
  if (StreamLog* log = find_log(stream); log != nullptr && !log->waits.empty()) {
    log->add_record(record, last_number(), predecessor);
  }
  return true;
}

StreamLog* StreamGuard::look_up_log(StreamKey stream) noexcept {
  const auto found = logs_.find(stream);
  if (found == logs_.end()) {
    return nullptr;
  }
  last_log_ = &*found;
  return &found->second;
}

// Streams share a gate only when more of them wait than there are gates.
StreamLog& StreamGuard::start_log(StreamKey stream) {
  const auto gate =
      static_cast<std::uint32_t>(std::ranges::min_element(logs_at_gate_) - logs_at_gate_.begin());
  last_log_ = &*logs_.try_emplace(stream, gate).first;
  ++logs_at_gate_[gate];
  note_busy();
  return last_log_->second;
}

void StreamGuard::note_busy() noexcept {
  is_idle_.store(false);
  if (std::exchange(is_dormant_, false)) {
    base::futex_ring(guarded_.front()->slot.shared().gate_bell);
  }
}

void StreamGuard::start_guarding(Session& session) {
  if (std::ranges::find(guarded_, &session) != guarded_.end()) {
    last_guarded_ = &session;
    return;
  }
  if (session.slot.arena.header().has_gatekeeper.load() == 0) {
    base::fail(base::Code::kUnsupported,
               "evringd 0.1 cannot hold a stream back when its wait fails; upgrade the daemon and "
               "restart it, which loses nothing");
  }
  guarded_.reserve(guarded_.size() + 1);
  thread_.start();
  guarded_.push_back(&session);
  for (shm::Word64& gate : session.slot.shared().gates) {
    gate.store(shm::kGateOpen);  // No wait has come to them yet.
  }
  base::futex_ring(guarded_.front()->slot.shared().gate_bell);
}

// ---- Graphs -------------------------------------------------------------------------------------

StreamGuard::CapturedWait StreamGuard::capture_wait(gpu::Context& context, const Record& first,
                                                    Responsibility responsibility) {
  const Lock lock(mutex_);
  guard(*first.hold->session);
  note_busy();
  responsibility.note_held();
  return {&context, next_number(), share(responsibility, first.position)};
}

void StreamGuard::note_failed_replay(const CapturedWait& wait, const Record& record,
                                     std::function<void()> let_pass) {
  Lock lock(mutex_);
  // First, so that a recorder whose claim is not among the pending records below comes to the
  // mutex.
  note_busy();
  std::vector<HeldRecord> behind = next_replayed_records(*wait.context);
  sessions_.for_each([&](Session& session) {
    session.for_each_stream_record(wait.context,
                                   [&](const Record& pending) { behind.emplace_back(pending); });
  });
  failed_.add({.stream = {wait.context, StreamKey::kAnyStream},
               .number = wait.number,
               .responsibility = wait.responsibility,
               .let_pass = std::move(let_pass)},
              record, behind);
  review_now(lock);
}

void StreamGuard::add_replayed(gpu::Context& context, const Hold& event) {
  Lock lock(mutex_);
  replayed_.emplace(&context, &event);
  if (failed_.take_if_behind({&context, StreamKey::kAnyStream},
                             {next_replayed_record(event), last_number()})) {
    review_now(lock);
  }
}

void StreamGuard::remove_replayed(gpu::Context& context, const Hold& event) noexcept {
  const Lock lock(mutex_);
  replayed_.erase(replayed_.find({&context, &event}));
}

// A launch leaves no trace, so any graph of the context may be queued behind a wait.
std::vector<HeldRecord> StreamGuard::next_replayed_records(const gpu::Context& context) const {
  std::vector<HeldRecord> records;
  for (const auto& [owner, event] : replayed_) {
    if (owner == &context) {
      records.emplace_back(next_replayed_record(*event));
    }
  }
  return records;
}

// ---- What the program knows ---------------------------------------------------------------------

void StreamGuard::note_told(const shm::Report& report) noexcept try {
  Lock lock(mutex_);
  if (!guarded_.empty()) {
    failed_.note_told(report, next_number());
    review_now(lock);
  }
} catch (const std::exception&) {
  return;  // Out of memory, so the failure still counts as unchecked.
}

std::shared_ptr<Responsibility> StreamGuard::share(Responsibility responsibility,
                                                   std::uint64_t position) {
  auto shared = std::make_shared<Responsibility>(responsibility);
  if (responsibility.owner != nullptr) {
    shared_responsibilities_.push_back({shared, position});
  }
  return shared;
}

// Calls `visit(charge, position)` until it returns true. Most fences go right after their wait.
void StreamGuard::visit_responsibilities(const auto& visit) noexcept {
  const auto visit_log = [&](StreamLog& log) {
    return std::ranges::any_of(std::views::reverse(log.waits), [&](GuardedWait& wait) {
      return visit(wait.responsibility, wait.record.position);
    });
  };
  if ((last_log_ != nullptr && visit_log(last_log_->second)) ||
      std::ranges::any_of(std::views::values(logs_), visit_log)) {
    return;
  }
  for (const auto& [weak, position] : shared_responsibilities_) {
    if (const auto responsibility = weak.lock();
        responsibility && visit(*responsibility, position)) {
      return;
    }
  }
}

void StreamGuard::drop_fence(FenceOwner& owner, std::uint64_t position) noexcept {
  Lock lock(mutex_);
  visit_responsibilities([&](Responsibility& responsibility, std::uint64_t awaited) {
    const bool is_it = responsibility.owner == &owner && awaited == position;
    if (is_it) {
      std::exchange(responsibility.owner, nullptr)->count(-1);
    }
    return is_it;
  });
  if (!failed_.empty()) [[unlikely]] {
    review_after_drop(lock);
  }
}

void StreamGuard::excuse_fence(const FenceOwner& owner, std::uint64_t position) noexcept {
  const Lock lock(mutex_);
  visit_responsibilities([&](Responsibility& responsibility, std::uint64_t awaited) {
    responsibility.is_checked =
        responsibility.is_checked || (responsibility.owner == &owner && awaited == position);
    return false;
  });
}

void StreamGuard::drop_fences(FenceOwner& owner) noexcept {
  Lock lock(mutex_);
  visit_responsibilities([&](Responsibility& responsibility, std::uint64_t /*awaited*/) {
    responsibility.owner = responsibility.owner == &owner ? nullptr : responsibility.owner;
    return false;
  });
  if (!failed_.empty()) [[unlikely]] {
    review_after_drop(lock);
  }
}

// No gate holds a stream that has passed a failed wait because its fence was held. Once that fence
// goes unchecked, the stream must be stopped before the program can give it more work.
void StreamGuard::review_after_drop(Lock& lock) noexcept try {
  review_now(lock);
  stop_unchecked_work();
} catch (const std::exception&) {
  return;  // Out of memory. The guard's thread stops it later.
}

void StreamGuard::let_go_of(const Hold& event) noexcept try {
  if (is_idle_.load()) {
    return;
  }
  Lock lock(mutex_);
  std::uint64_t last = 0;
  for (StreamLog& log : std::views::values(logs_)) {
    log.sweep();
    for (const GuardedWait& wait : log.waits) {
      last = wait.record.hold == &event ? std::max(last, wait.record.position) : last;
    }
    for (const GuardedRecord& made : log.records) {
      last = made.record.hold == &event ? std::max(last, made.record.position) : last;
    }
  }
  lock.unlock();
  if (last != 0) {
    const auto pending = std::make_shared<HeldRecord>(Record{&event, last});
    watcher_.add(*pending, {.is_reported = false}, [this, pending](shm::Outcome) {
      Lock again(mutex_);
      review_now(again);
    });
  }
} catch (const std::exception&) {
  return;  // The next round lets go.
}

void StreamGuard::check_at_exit(int status) noexcept try {
  Lock lock(mutex_);
  review(lock);
  lock.lock();
  const auto untold = failed_.find_untold();
  const bool is_to_report = untold && !std::exchange(has_reported_, true);
  const bool is_success = !untold && !has_run_unchecked_;
  lock.unlock();
  if (is_to_report) {
    report_unchecked_at_exit(*untold);
  }
  if (!is_success && status == 0) {
    exit_as_failure();
  }
} catch (const std::exception&) {
  return;
}

// ---- Reviewing ----------------------------------------------------------------------------------

// Sets the gates by what has become of the waits, and unlocks. Returns whether to do it again soon.
bool StreamGuard::review(Lock& lock) {
  // Before the rings: a break that this review misses has yet to change the gates.
  std::vector<Gates> as_read;
  as_read.reserve(guarded_.size());
  for (const Session* session : guarded_) {
    as_read.push_back(read_gates(*session));
  }
  FailedWaits::Decisions decisions{};
  decisions.limits.fill(shm::kGateOpen);
  for (auto& [stream, log] : logs_) {
    take_failures(stream, log, decisions);
  }
  Gates enqueued{};
  std::ranges::copy(enqueued_, enqueued.begin());
  failed_.decide(enqueued, decisions);
  for (std::size_t i = 0; i < guarded_.size(); ++i) {
    set_gates(*guarded_[i], as_read[i], decisions.limits);
  }
  lock.unlock();
  for (const auto& let_pass : decisions.passing_replays) {
    let_pass();
  }
  return decisions.is_waiting;
}

// On a thread other than the guard's, which takes over what is left.
void StreamGuard::review_now(Lock& lock) {
  base::Futex& bell = guarded_.front()->slot.shared().gate_bell;
  if (review(lock)) {
    base::futex_ring(bell);
  }
}

void StreamGuard::take_failures(const StreamKey& stream, StreamLog& log,
                                FailedWaits::Decisions& decisions) {
  for (GuardedWait& wait : log.waits) {
    const bool is_marked = wait.record.ring()->phase.load() != shm::kIntact;
    const shm::Outcome outcome = wait.record.outcome();
    if (outcome == shm::Outcome::kFailed && !wait.has_failed) {
      wait.verdict.note_failure();
      failed_.add({stream, wait.number, share(wait.responsibility, wait.record.position), log.gate},
                  wait.record, next_replayed_records(*stream.context));
      wait.has_failed = true;
    } else if (outcome == shm::Outcome::kPending && is_marked) {
      decisions.limits[log.gate] = std::min(decisions.limits[log.gate], wait.number - 1);
      decisions.is_waiting = true;
    }
  }
  if (std::ranges::any_of(log.waits, &GuardedWait::has_failed)) {
    std::erase_if(log.records,
                  [&](const GuardedRecord& each) { return failed_.take_if_behind(stream, each); });
    std::erase_if(log.waits, std::mem_fn(&GuardedWait::has_failed));
  }
  log.sweep();
}

// Shows `evring why` the waits that last, and forgets the streams that have none.
void StreamGuard::tidy() {
  for (StreamLog& log : std::views::values(logs_)) {
    for (GuardedWait& wait : log.waits) {
      if (!std::exchange(wait.is_reported, true)) {
        wait.record.hold->session->wait_report.note_stream_wait(wait.record.waited_for_since({}));
      }
    }
  }
  std::erase_if(shared_responsibilities_,
                [](const SharedResponsibility& each) { return each.responsibility.expired(); });
  last_log_ = nullptr;
  std::erase_if(logs_, [&](const auto& entry) {
    const auto& [stream, log] = entry;
    const bool is_needed = !log.waits.empty() || failed_.holds_back(stream);
    logs_at_gate_[log.gate] -= is_needed ? 0 : 1;
    return !is_needed;
  });
  is_idle_.store(logs_.empty() && failed_.empty());
}

// ---- The thread ---------------------------------------------------------------------------------

void StreamGuard::review_and_sleep() {
  Lock lock(mutex_);
  // Before the review, so that a break during it cuts the sleep short.
  std::vector<base::FutexValue> bells;
  bells.reserve(guarded_.size());
  for (const Session* session : guarded_) {
    const base::Futex& bell = session->slot.shared().gate_bell;
    bells.push_back({&bell, bell.load()});
  }
  const bool is_waiting = review(lock);
  lock.lock();
  const base::Instant now = base::Clock::now();
  last_busy_ = is_idle() && failed_.empty() ? last_busy_ : now;
  if (now >= next_tidying_) {
    tidy();
    next_tidying_ = now + kTidyPeriod;
  }
  is_dormant_ = now - last_busy_ >= kTimeToDormancy;
  const base::Instant next_look = is_dormant_ ? base::kNever : next_tidying_;
  lock.unlock();
  stop_unchecked_work();

  // The daemon finishes a break within microseconds, but a GPU's earlier work can take long.
  const base::Nanos nap = std::clamp<base::Nanos>((now - last_rung_) / 8, 20us, 5ms);
  base::futex_wait_any(bells, is_waiting ? now + nap : next_look);
  if (std::ranges::any_of(bells, [](const auto& each) { return *each.word != each.expected; })) {
    last_rung_ = base::Clock::now();
  }
}

void StreamGuard::stop_unchecked_work() {
  // A thread that has dropped a fence must not go on while another is still stopping its work.
  std::unique_lock one_at_a_time(stopping_);
  Lock lock(mutex_);
  const auto unchecked = failed_.find_unchecked();
  if (!unchecked) {
    return;
  }
  has_run_unchecked_ = has_run_unchecked_ || unchecked->has_passed;
  lock.unlock();
  fail_context_or_exit(*unchecked);
  lock.lock();
  for (auto& [stream, log] : logs_) {
    if (stream.context == unchecked->context) {
      log.waits.clear();
    }
  }
  const auto replays = failed_.forget(*unchecked->context);
  one_at_a_time.unlock();  // Destroying a replay may close an event, and that can lead back here.
  review(lock);
}

}  // namespace evring::client
