// What writing and reading have in common: membership, and waiting.
#include "channel/port.hpp"

#include "base/clock.hpp"
#include "base/text.hpp"

namespace evring::channel {
namespace {

using shm::Standing;

// On a busy channel every wait may end at once, with nothing in it for this caller.
constexpr int kMostLateAttempts = 8;

}  // namespace

Port::~Port() {
  // If any of this fails, the member's life still tells the others that it has gone.
  const auto attempt = [](const auto& step) {
    try {
      step();
    } catch (const std::exception&) {
      return;
    }
  };
  if (!is_abandoned_ && !own_[shm::kWriters]) {
    // One that has given the channel to a child may have left the writing to that.
    if (!own_[shm::kUndecided]) {
      attempt([&] { roll_.meet_expectations(shm::kWriters, Standing::kClosed); });
    }
    attempt([&] { roll_.meet_expectations(shm::kUndecided, Standing::kClosed); });
  }
  for (std::optional<Roll::Own>& own : own_) {
    if (own) {
      attempt([&] {
        roll_.leave(std::move(*own), is_abandoned_ ? Standing::kLost : Standing::kClosed);
      });
    }
  }
}

evring_device Port::device() {
  const std::scoped_lock lock(mutex_);
  return memory_.known_device();
}

std::uint32_t Port::count(shm::Side side) {
  const std::scoped_lock lock(mutex_);
  roll_.refresh();
  return static_cast<std::uint32_t>(roll_.present(side).size());
}

void Port::expect(shm::Side side, std::int32_t pid) {
  const std::scoped_lock lock(mutex_);
  if (pid != getpid()) {
    roll_.expect(side, pid);
  } else if (side == shm::kWriters || (!own_[shm::kWriters] && !own_[shm::kReaders])) {
    member(side);
  }
}

void Port::close(bool is_abandoned) noexcept {
  is_abandoned_ = is_abandoned;
  is_closed_.store(true);
  control_.ring();
}

const Roll::Own& Port::member(shm::Side side) {
  std::optional<Roll::Own>& own = own_[side];
  if (own && !roll_.is_present(*own)) [[unlikely]] {
    // Somebody has aborted its life. The next call joins again.
    const Fence life = own->life.fence(1);
    roll_.leave(*std::exchange(own, std::nullopt), Standing::kLost);
    static_cast<void>(life.query());
  }
  if (!own) [[unlikely]] {
    own = roll_.join(side);
    if (side != shm::kUndecided) {
      note_decided(side);
    }
  }
  return *own;
}

// After joining, so that the others never see this process as neither.
void Port::note_decided(shm::Side side) {
  if (side == shm::kWriters) {
    roll_.meet_expectations(shm::kWriters, Standing::kVacant);
  }
  roll_.meet_expectations(shm::kUndecided, Standing::kVacant);
  if (std::optional<Roll::Own> own = std::exchange(own_[shm::kUndecided], std::nullopt)) {
    roll_.leave(std::move(*own), Standing::kVacant);
  }
}

void Port::await_lives(shm::Side side, Awaited& awaited) {
  for (const Roll::Present& each : roll_.present(side)) {
    awaited.emplace_back(each.life.value().native());
  }
}

std::optional<Loan> Port::repeat(shm::Side side, Attempt attempt,
                                 const evring_slot_options& options) {
  const base::Nanos timeout(options.timeout_ns);
  std::optional<base::Deadline> deadline;
  for (int late_attempts = 0;;) {
    // First, so that whatever happens during the attempt ends the wait.
    const evring_fence bell = control_.next_ring();
    if (is_closed_.load()) {
      base::fail(base::Code::kInvalidArgument, control_.title(),
                 " has been closed in this process");
    }
    Awaited awaited;
    std::unique_lock lock(mutex_);
    memory_.keep_up();
    shm::Word32& is_waiting = control_.member(side, member(side).index).is_waiting;
    std::optional<Loan> loan = (this->*attempt)(options, awaited);
    is_waiting.store(loan ? 0 : 1, std::memory_order_relaxed);
    if (loan) {
      ++control_.member(side, loan->member).slots_held;
      return loan;
    }
    await_lives(shm::kWriters, awaited);
    await_lives(shm::kUndecided, awaited);
    if (side == shm::kWriters) {
      await_lives(shm::kReaders, awaited);
    }
    lock.unlock();

    boost::container::small_vector<evring_fence, 8> fences{bell};
    for (const Fence& fence : awaited) {
      fences.push_back(fence.native());
    }
    if (options.poller != nullptr) {
      for (const evring_fence& fence : fences) {
        check(evring_poller_add(options.poller, fence, options.tag));
      }
      return std::nullopt;
    }
    deadline = deadline.value_or(base::Deadline::after(timeout));
    const std::int64_t left =
        deadline->at() == base::kNever ? EVRING_FOREVER : deadline->left().count();
    const evring_status woken = evring_await_any(fences.data(), fences.size(), left);
    if (woken == EVRING_TIMEOUT || (left == 0 && ++late_attempts == kMostLateAttempts)) {
      fail_for_timeout(side, timeout);
    }
    check(woken);
  }
}

void Port::fail_for_timeout(shm::Side side, base::Nanos timeout) {
  const bool is_writer = side == shm::kWriters;
  const char* const alone = is_writer ? "; it has no reader" : "; it has no writer";
  const std::scoped_lock lock(mutex_);
  base::fail(base::Code::kTimeout, control_.title(),
             is_writer ? " is still full after " : " has no new message after ",
             base::seconds_text(timeout),
             roll_.present(is_writer ? shm::kReaders : shm::kWriters).empty() ? alone : "");
}

Loan Port::lend(const Roll::Own& own, std::uint32_t index, shm::SlotState state,
                evring_stream stream) {
  return {own.side, own.index, own.ticket, own.pid, index, state, memory_.map(index, stream)};
}

void Port::use(const Loan& loan, evring_stream stream) const {
  map(loan.place.part.get(), stream);
  if (loan.written) {
    check(evring_event_wait(loan.written->native().event, stream, nullptr));
  }
  if (stream.kind != EVRING_BACKEND_HOST) {
    note_gpu(loan.side == shm::kWriters ? control_.slot(loan.index).written
                                        : control_.access(loan.member, loan.index),
             loan.ticket);
  }
}

// A close is told every time. A loss is told once, since a replacement may come.
bool Port::is_due(const Roll::Departure& desertion) noexcept {
  return desertion.state.kind() == Standing::kClosed ||
         std::exchange(told_desertion_, desertion.state.word) != desertion.state.word;
}

void Port::fail_for_departure(const Roll::Departure& which, const std::string& what) const {
  const auto [side, departure] = which;
  evring_status cause =
      departure.kind() == Standing::kClosed ? EVRING_PRODUCER_CLOSED : EVRING_PRODUCER_LOST;
  std::string how =
      cause == EVRING_PRODUCER_CLOSED ? " closed it" : " died, or exited with an error";
  shm::ProcessInfo who;
  for (std::uint32_t index = 0; index < control_.members_used(side); ++index) {
    const shm::Member& entry = control_.member(side, index);
    if (entry.state.load() != departure.word) {
      continue;
    }
    who = shm::load(entry.identity);
    if (entry.was_dropped.load() != 0) {
      how = " failed, or dropped it without closing it";
    } else if (entry.cause.load() == EVRING_ABORTED) {
      cause = EVRING_ABORTED;
      how = " was aborted";
    }
  }
  fail_broken(cause, control_.title() + what, base::concat("a ", noun_for(side), how), who);
}

}  // namespace evring::channel
