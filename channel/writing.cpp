// A Port's writer.
#include <algorithm>

#include "channel/port.hpp"
#include "channel/this_process.hpp"
#include "shm/ring.hpp"

namespace evring::channel {

using shm::ChannelMode;
using shm::SlotState;

constexpr const char* kDeserted = " is full, and has no reader left";

std::optional<Loan> Port::write(const evring_slot_options& options) try {
  return repeat(shm::kWriters, &Port::try_write, options);
} catch (const base::Error& error) {
  // It has waited for a replacement of the lost reader, and none has come.
  const std::scoped_lock lock(mutex_);
  if (const auto desertion = desertion_of_full_queue();
      desertion && error.code() == base::Code::kTimeout) {
    fail_for_departure(*desertion, kDeserted);
  }
  throw;
}

std::optional<Loan> Port::try_write(const evring_slot_options& options, Awaited& awaited) {
  // Before the roll is read: a reader that joins unseen starts after this message.
  const shm::Head head = control_.finish_publishing();
  roll_.refresh();
  const Roll::Own& writer = member(shm::kWriters);
  if (mode() == ChannelMode::kBroadcast) {
    spend_what_all_have_read(head.sequence());
  } else if (mode() == ChannelMode::kLatest) {
    spend_what_is_outdated(awaited);
  }
  const SlotState claimed = SlotState::of(SlotState::kWriting, writer.index, writer.ticket);
  std::uint32_t not_held_by_readers = 0;
  for (std::uint32_t index = 0; index < control_.shape().most_slots(); ++index) {
    if (index >= control_.slots_used()) {
      if (not_held_by_readers >= control_.shape().slots) {
        break;
      }
      shm::raise_to(control_.header().slots_used, index + 1);
    }
    const SlotState state = control_.state_of(index);
    if (state.kind() == SlotState::kSpent && !have_readers_finished(index, awaited)) {
      continue;
    }
    ++not_held_by_readers;
    if (state.kind() != SlotState::kSpent) {
      continue;
    }
    if (Progress written = progress_of(control_.slot(index).written);
        written.fence && written.kind == Progress::kUnderWay) {
      awaited.push_back(std::move(*written.fence));
    } else if (control_.change(index, state, claimed)) {
      return prepare(index, claimed, options.stream);
    }
  }
  if (const auto desertion = desertion_of_full_queue(); desertion && is_due(*desertion)) {
    fail_for_departure(*desertion, kDeserted);
  }
  return std::nullopt;
}

void Port::spend_what_all_have_read(std::uint64_t last) {
  for (const Roll::Present& reader : roll_.present(shm::kReaders)) {
    const std::uint64_t cursor = control_.member(shm::kReaders, reader.index).cursor.load();
    last = std::min(last, std::max<std::uint64_t>(cursor, 1) - 1);
  }
  for (std::uint32_t index = 0; index < control_.slots_used(); ++index) {
    if (const SlotState state = control_.state_of(index);
        state.kind() == SlotState::kFull && state.number() <= last) {
      control_.change(index, state, state.as(SlotState::kSpent));
    }
  }
}

// The newest whole message stays, since the later ones may yet fail.
void Port::spend_what_is_outdated(Awaited& awaited) {
  std::uint64_t newest_whole = 0;
  for (std::uint32_t index = 0; index < control_.slots_used(); ++index) {
    const SlotState state = control_.state_of(index);
    if (state.kind() != SlotState::kFull || state.number() < newest_whole) {
      continue;
    }
    Progress written = progress_of(control_.slot(index).written);
    if (written.kind == Progress::kFailed) {
      control_.change(index, state, state.as(SlotState::kSpent));
    } else if (written.fence) {
      awaited.push_back(std::move(*written.fence));
    } else if (written.kind == Progress::kOver && control_.state_of(index).word == state.word) {
      newest_whole = state.number();
    }
  }
  for (std::uint32_t index = 0; index < control_.slots_used(); ++index) {
    if (const SlotState state = control_.state_of(index);
        state.kind() == SlotState::kFull && state.number() < newest_whole) {
      control_.change(index, state, state.as(SlotState::kSpent));
    }
  }
}

// Only for a slot that has been seen to be spent: a reader begins its access and then checks that
// the slot is full, so no later one gets the message.
bool Port::have_readers_finished(std::uint32_t index, Awaited& awaited) {
  for (std::uint32_t reader = 0; reader < control_.members_used(shm::kReaders); ++reader) {
    if (!settle(control_.access(reader, index), control_.slot(index), awaited)) {
      return false;
    }
  }
  return true;
}

Loan Port::prepare(std::uint32_t index, SlotState claimed, evring_stream stream) try {
  shm::Slot& slot = control_.slot(index);
  const Roll::Own& writer = own_[shm::kWriters].value();
  if (slot.is_tainted.load() != 0 || progress_of(slot.written).kind == Progress::kFailed ||
      !memory_.exists(index)) [[unlikely]] {
    memory_.replace(index, memory_.device());
    slot.is_tainted.store(0);
  }
  Loan loan = lend(writer, index, claimed, stream);
  begin_access(slot.written, writer.ticket, uses_gpu(stream));
  return loan;
} catch (const std::exception&) {
  control_.withdraw(index, claimed);
  control_.ring();
  throw;
}

std::optional<Roll::Departure> Port::desertion_of_full_queue() const noexcept {
  std::optional<Roll::Departure> desertion =
      mode() == ChannelMode::kQueue ? roll_.desertion(shm::kReaders) : std::nullopt;
  for (std::uint32_t index = 0; desertion && index < control_.slots_used(); ++index) {
    if (control_.state_of(index).kind() != SlotState::kFull) {
      return std::nullopt;
    }
  }
  return desertion;
}

std::uint64_t Port::commit(const Loan& loan, const evring_slot& message,
                           evring_stream stream) const {
  if (message.size > control_.shape().slot_bytes || message.note_size > shm::kNoteBytes) {
    withdraw(loan, stream);
    base::fail(base::Code::kInvalidArgument, "the message has ", message.size,
               " bytes and a note of ", message.note_size, ", but a slot of ", control_.title(),
               " holds ", control_.shape().slot_bytes, " and ", shm::kNoteBytes);
  }
  shm::Slot& slot = control_.slot(loan.index);
  SlotState state = loan.state;
  if (control_.state_of(loan.index).word == state.word) [[likely]] {
    --control_.member(shm::kWriters, loan.member).slots_held;
    // Relaxed: the changes of the slot's state order these.
    slot.size.store(message.size, std::memory_order_relaxed);
    slot.note_size.store(message.note_size, std::memory_order_relaxed);
    slot.flags.store(message.flags, std::memory_order_relaxed);
    slot.writer_process.store(ThisProcess::get().token(), std::memory_order_relaxed);
    slot.writer_pid.store(loan.pid, std::memory_order_relaxed);
    try {
      end_access(slot.written, slot, stream);
    } catch (const std::exception&) {
      control_.withdraw(loan.index, state);
      control_.ring();
      throw;
    }
  }
  for (;;) {
    shm::Head head = control_.finish_publishing();
    const SlotState sealed = SlotState::of(SlotState::kSealed, loan.member, head.sequence() + 1);
    if (!control_.change(loan.index, std::exchange(state, sealed), sealed)) [[unlikely]] {
      base::fail(base::Code::kAborted,
                 "the message was withdrawn, since its writer has been aborted");
    }
    if (control_.header().head.compare_exchange_strong(
            head.word, shm::Head::of(sealed.number(), loan.index).word)) {
      control_.change(loan.index, sealed, sealed.as(SlotState::kFull));
      control_.ring();
      return sealed.number();
    }
  }
}

void Port::withdraw(const Loan& loan, evring_stream stream) const {
  if (control_.state_of(loan.index).word != loan.state.word) {
    return;  // Its writer has been aborted.
  }
  --control_.member(shm::kWriters, loan.member).slots_held;
  const auto spend = [&] {
    control_.withdraw(loan.index, loan.state);
    control_.ring();
  };
  try {
    end_access(control_.slot(loan.index).written, control_.slot(loan.index), stream);
  } catch (const std::exception&) {
    spend();
    throw;
  }
  spend();
}

}  // namespace evring::channel
