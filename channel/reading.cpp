// A Port's reader.
#include <algorithm>

#include "channel/port.hpp"

namespace evring::channel {
namespace {

using shm::ChannelMode;
using shm::SlotState;

// Each slot that a reader of a `latest` channel keeps makes the channel take another.
constexpr int kMostUnfinishedReads = 2;
constexpr std::size_t kMostProcessesRemembered = 256;

}  // namespace

std::optional<Loan> Port::read(const evring_slot_options& options) {
  std::optional<Loan> loan = repeat(shm::kReaders, &Port::try_read, options);
  if (!loan || !loan->written) {
    return loan;
  }
  const shm::Slot& slot = control_.slot(loan->index);
  Delivery delivery{Fence(loan->written->native()), loan->state, slot.writer_process.load(),
                    static_cast<std::int32_t>(slot.writer_pid.load())};
  // With no fence held, so that work on a message that fails cannot finish unless the program is
  // told.
  if (evring_event_wait(delivery.written.native().event, options.stream, nullptr) != EVRING_OK)
      [[unlikely]] {
    const Error error(*evring_last_error());
    release(*loan, evring_host_stream());
    const std::scoped_lock lock(mutex_);
    if (base::is_break(base::code_numbered(evring_fence_peek(delivery.written.native())))) {
      tell_unfinished(delivery);
    }
    throw Error(error);
  }
  const std::scoped_lock lock(mutex_);
  deliveries_.push_back(std::move(delivery));
  return loan;
}

// For a reader that has found no message up to `head`.
void Port::require_a_writer(shm::Head head) {
  const std::optional<Roll::Departure> desertion = roll_.desertion(shm::kWriters);
  if (!desertion || !roll_.is_current() || control_.header().head.load() != head.word) {
    return;
  }
  // A writer's loss has been told by tell_losses().
  if (desertion->side == shm::kWriters ? desertion->state.kind() == shm::Standing::kClosed
                                       : is_due(*desertion)) {
    fail_for_departure(*desertion, " has no message and no writer left");
  }
}

std::optional<Loan> Port::try_read(const evring_slot_options& options, Awaited& awaited) {
  for (;;) {
    check_deliveries(awaited);
    // Before the head, so that all the messages of a writer that has left are seen.
    roll_.refresh();
    const Roll::Own& reader = member(shm::kReaders);
    const shm::Head head = control_.finish_publishing();
    const std::uint64_t cursor = control_.member(shm::kReaders, reader.index).cursor.load();
    std::optional<Message> next = mode() == ChannelMode::kLatest
                                      ? newest_message(cursor)
                                      : oldest_message(cursor, head.sequence());
    if (next && next->progress.kind == Progress::kFailed) [[unlikely]] {
      pass_over(reader, *next);
      continue;
    }
    tell_losses(cursor, next);
    if (!next) {
      if (all_told_at_ == roll_.version()) {
        require_a_writer(head);
      }
      return std::nullopt;
    }
    // Whoever only looks into a `latest` channel has an older message to go on with.
    const bool needs_it_finished =
        options.stream.kind == EVRING_BACKEND_HOST || !memory_.is_on_gpu() ||
        ((options.flags | control_.slot(next->index).flags.load()) & EVRING_SLOT_FINISHED) != 0 ||
        (mode() == ChannelMode::kLatest && options.timeout_ns == 0) ||
        was_told(control_.slot(next->index).writer_process.load());
    if (next->progress.fence && needs_it_finished) {
      awaited.push_back(std::move(*next->progress.fence));
      return std::nullopt;
    }
    if (mode() == ChannelMode::kLatest && is_running_ahead(reader, awaited)) {
      return std::nullopt;
    }
    // Mapped before it is taken, so that an error loses nothing.
    const bool exists = memory_.exists(next->index);
    std::optional<Loan> loan =
        exists ? std::optional(lend(reader, next->index, next->state, options.stream))
               : std::nullopt;
    if (!take(reader, *next, uses_gpu(options.stream))) {
      continue;
    }
    if (!loan) [[unlikely]] {
      control_.access(reader.index, next->index).state.store(0);
      control_.ring();
      base::fail(base::Code::kExpired, "message ", next->state.number(), " of ", control_.title(),
                 " is lost: no process that had its memory open is left, and the daemon lacks it");
    }
    loan->written = std::move(next->progress.fence);
    return loan;
  }
}

// ---- Finding a message --------------------------------------------------------------------------

std::optional<Port::Message> Port::oldest_message(std::uint64_t cursor, std::uint64_t last) {
  for (;;) {
    std::optional<Message> oldest;
    for (std::uint32_t index = 0; index < control_.slots_used(); ++index) {
      if (const SlotState state = control_.state_of(index);
          state.kind() == SlotState::kFull && state.number() >= cursor &&
          state.number() <= (oldest ? oldest->state.number() : last)) {
        oldest = {index, state, {}};
      }
    }
    if (oldest) {
      oldest->progress = progress_of(control_.slot(oldest->index).written);
    }
    if (!oldest || control_.state_of(oldest->index).word == oldest->state.word) {
      return oldest;
    }
  }
}

// The newest that is whole, or else the oldest that a GPU is still writing.
std::optional<Port::Message> Port::newest_message(std::uint64_t cursor) {
  std::optional<Message> whole;
  std::optional<Message> unfinished;
  for (std::uint32_t index = 0; index < control_.slots_used(); ++index) {
    const SlotState state = control_.state_of(index);
    if (state.kind() != SlotState::kFull ||
        state.number() < (whole ? whole->state.number() : cursor)) {
      continue;
    }
    Progress progress = progress_of(control_.slot(index).written);
    if (progress.kind == Progress::kOver) {
      whole = {index, state, std::move(progress)};
    } else if (progress.kind == Progress::kUnderWay &&
               (!unfinished || state.number() < unfinished->state.number())) {
      unfinished = {index, state, std::move(progress)};
    }
  }
  return whole ? std::move(whole) : std::move(unfinished);
}

bool Port::is_running_ahead(const Roll::Own& reader, Awaited& awaited) {
  const std::size_t before = awaited.size();
  for (std::uint32_t index = 0; index < control_.slots_used(); ++index) {
    settle(control_.access(reader.index, index), control_.slot(index), awaited);
  }
  return awaited.size() >= before + kMostUnfinishedReads;
}

// False if the message has gone meanwhile.
bool Port::take(const Roll::Own& reader, const Message& message, bool on_gpu) {
  shm::Access& access = control_.access(reader.index, message.index);
  begin_access(access, reader.ticket, on_gpu);
  if (mode() == ChannelMode::kQueue
          ? !control_.change(message.index, message.state, message.state.as(SlotState::kSpent))
          : control_.state_of(message.index).word != message.state.word) {
    access.state.store(0);
    control_.ring();  // A writer may have seen the access.
    return false;
  }
  control_.member(shm::kReaders, reader.index).cursor.store(message.state.number() + 1);
  return true;
}

void Port::release(const Loan& loan, evring_stream stream) const {
  shm::Access& access = control_.access(loan.member, loan.index);
  if (shm::AccessState{access.state.load()}.number() != loan.ticket) {
    return;  // Its reader has been aborted.
  }
  --control_.member(shm::kReaders, loan.member).slots_held;
  try {
    end_access(access, control_.slot(loan.index), stream);
  } catch (const std::exception&) {
    control_.ring();
    throw;
  }
  control_.ring();
}

// ---- Telling of failures ------------------------------------------------------------------------

void Port::check_deliveries(Awaited& awaited) {
  for (auto each = deliveries_.begin(); each != deliveries_.end();) {
    const evring_status outcome = evring_fence_peek(each->written.native());
    if (outcome == EVRING_NOT_READY) {
      awaited.emplace_back((each++)->written.native());
      continue;
    }
    const Delivery over = std::move(*each);
    each = deliveries_.erase(each);
    if (outcome != EVRING_OK) [[unlikely]] {
      tell_unfinished(over);
    }
  }
}

// A telling lets the stream go on past every message that the same failure spoils, even later. So
// it names the first that may be among them. It cannot wait to know, since a failed wait that stays
// untold costs the GPU context. If the writer's death is the cause, this is the one telling of
// that.
void Port::tell_unfinished(const Delivery& delivery) {
  bool ignored = false;
  evring_fence_query(delivery.written.native(), &ignored);
  const Broken error = last_break();
  const bool is_death =
      error.status() == EVRING_PRODUCER_LOST && error.culprit().pid == delivery.writer_pid;
  const auto may_be_spoilt = [&](const Delivery& each) {
    return !is_death || each.writer_process == delivery.writer_process;
  };
  const std::uint64_t failed = delivery.state.number();
  std::uint64_t first_suspect = failed;
  for (const Delivery& each : deliveries_) {
    if (may_be_spoilt(each) && evring_fence_peek(each.written.native()) != EVRING_OK) {
      first_suspect = std::min(first_suspect, each.state.number());
    }
  }
  if (is_death) {
    note_told(delivery.writer_process);
    std::erase_if(deliveries_, may_be_spoilt);
  }
  const bool is_certain = is_death || first_suspect == failed;
  fail_broken(
      error.status(),
      base::concat(
          "message ", is_certain ? first_suspect : failed, " of ", control_.title(),
          " was never finished",
          is_certain ? "" : base::concat(", and those from ", first_suspect, " may not be")),
      error.reason(),
      {error.culprit().pid, error.culprit().command, error.culprit().label, error.culprit().host},
      first_suspect);
}

// A message that its writer's death has cut short is left to the telling of that death. Any other
// failure takes the message's place.
void Port::pass_over(const Roll::Own& reader, const Message& failed) {
  if (!take(reader, failed, /*on_gpu=*/false)) {
    return;
  }
  const shm::Slot& slot = control_.slot(failed.index);
  const std::uint64_t process = slot.writer_process.load();
  const auto pid = static_cast<std::int32_t>(slot.writer_pid.load());
  control_.access(reader.index, failed.index).state.store(0);
  control_.ring();
  if (const std::optional<Fence>& fence = failed.progress.fence) {
    if (evring_fence_inspect(fence->native()) != EVRING_PRODUCER_LOST ||
        evring_last_error()->culprit.pid != pid) {
      tell_unfinished({Fence(fence->native()), failed.state, process, pid});
    }
  } else if (std::ranges::none_of(roll_.lost_writers(), [&](const Roll::Departed& lost) {
               return control_.member(shm::kWriters, lost.index).process.load() == process;
             })) {
    base::fail(base::Code::kExpired, "message ", failed.state.number(), " of ", control_.title(),
               " was never finished, and why is no longer known; its writer was pid ", pid);
  }
}

// A death is told after the messages of all the writers that its process had. That includes those
// that the stream still waits for: a telling lets the stream go on, so it must name them if they
// fail.
bool Port::has_message_left(std::uint32_t writer, std::uint64_t cursor,
                            const std::optional<Message>& next) {
  const shm::Member& entry = control_.member(shm::kWriters, writer);
  const auto is_from_it = [&](SlotState state, std::uint64_t process) {
    return has_died(entry) ? process == entry.process : state.writer() == writer;
  };
  if (std::ranges::any_of(deliveries_, [&](const Delivery& each) {
        return is_from_it(each.state, each.writer_process);
      })) {
    return true;
  }
  for (std::uint32_t index = 0; index < control_.slots_used(); ++index) {
    const SlotState state = control_.state_of(index);
    const bool is_unread = mode() == ChannelMode::kLatest
                               ? next && next->index == index
                               : state.kind() == SlotState::kFull && state.number() >= cursor;
    if (is_unread && is_from_it(state, control_.slot(index).writer_process)) {
      return true;
    }
  }
  return false;
}

// A reader is told of the writers that are lost while it has the channel open. Of an earlier one
// only if it would otherwise wait for nobody, or if that writer's messages are its to read and no
// other reader has been told.
void Port::tell_losses(std::uint64_t cursor, const std::optional<Message>& next) {
  if (all_told_at_ == roll_.version()) [[likely]] {
    return;
  }
  told_losses_.resize(control_.members_used(shm::kWriters));
  const std::optional<Roll::Departure> desertion = roll_.desertion(shm::kWriters);
  bool is_any_left = false;
  for (const auto& [index, state] : roll_.lost_writers()) {
    shm::Member& entry = control_.member(shm::kWriters, index);
    const bool is_last = desertion && desertion->state.word == state.word;
    const bool is_news = state.number() > opened_at_ || is_last ||
                         (mode() == ChannelMode::kQueue && entry.was_told.load() == 0);
    if (!is_news || told_losses_[index] == state.word) {
      continue;
    }
    if (has_message_left(index, cursor, next)) {
      is_any_left = true;
      continue;
    }
    told_losses_[index] = state.word;
    entry.was_told.store(1);
    if (!has_died(entry) || note_told(entry.process.load())) {
      fail_for_departure({shm::kWriters, state},
                         is_last ? " has lost a writer, its last" : " has lost a writer");
    }
  }
  all_told_at_ = is_any_left ? all_told_at_ : roll_.version();
}

bool Port::was_told(std::uint64_t process) const {
  return std::ranges::count(told_processes_, process) != 0;
}

// False if the process's death has been told already, as that of another of its writers.
bool Port::note_told(std::uint64_t process) {
  if (was_told(process)) {
    return false;
  }
  told_processes_.push_back(process);
  if (told_processes_.size() > kMostProcessesRemembered) {
    told_processes_.pop_front();
  }
  return true;
}

}  // namespace evring::channel
