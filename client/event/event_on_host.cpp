// An Event's records and waits on the host.
#include "base/text.hpp"
#include "client/event/event.hpp"
#include "client/session/journal.hpp"
#include "client/wait/nvtx.hpp"
#include "shm/breaking.hpp"
#include "shm/host_record.hpp"

namespace evring::client {
namespace {

using base::Code;
using base::fail;

constexpr auto kLongestPreemption = std::chrono::seconds(2);

[[noreturn, gnu::cold]] void fail_timeout(const shm::RingRef& ring, std::uint64_t sequence,
                                          bool is_made, base::Nanos timeout) {
  fail(Code::kTimeout, "record ", sequence, " of ", shm::describe(ring),
       is_made ? " is still pending after " : " has not been made after ",
       base::seconds_text(timeout));
}

// A plain host record keeps its slot only while its recorder is preempted in the middle of the
// call, so that is worth waiting for. False if it is a promise or a stream's record that keeps the
// slot, or the recorder seems to be stopped.
[[gnu::cold, gnu::noinline]] bool await_slot_of_next_record(const Hold& hold) {
  const Record last_on_slot{&hold, shm::last_claimed(*hold.ring) + 1 - shm::kSlots};
  if (last_on_slot.outcome() != shm::Outcome::kPending) {
    return true;
  }
  if (last_on_slot.may_be_on_gpu() || hold.ring->last_promise.load() >= last_on_slot.position) {
    return false;
  }
  return await_outcome_briefly(last_on_slot, base::Deadline::after(kLongestPreemption));
}

}  // namespace

void Event::prepare_host_record() {
  Hold& hold = require_live();
  const std::scoped_lock lock(hold.record_mutex);
  hold.session->holds.recorder_for(hold, nullptr);
}

[[gnu::flatten]] std::uint64_t Event::record_on_host(std::uint64_t expected) {
  Hold& hold = require_live();
  // These cache lines are on a waiter's core. Asking for them now overlaps the misses with the
  // claim.
  const std::uint64_t next = hold.ring->write.load(std::memory_order_relaxed) + 1;
  base::prefetch_to_write(&hold.ring->signals[shm::slot_of(next)]);
  if (wait_policy_ == EVRING_WAIT_BLOCKING) {
    base::prefetch_to_write(
        &hold.ring->wake);  // Only here: it would take the line from a spinning waiter.
  } else {
    __builtin_prefetch(&hold.ring->wake);
  }
  const std::uint64_t position = claim_on_host(hold, expected, JournalStep::kHostRecord);
  shm::complete_host_record(hold.ring, position, has_flag(shm::kTimed));
  return note_made(position - base_);
}

void Event::record_on_host_with(shm::Ledger& ledger) {
  const Hold& hold = require_live();
  constexpr JournalStep kStep = JournalStep::kHostRecord;
  const std::uint64_t position = shm::begin_host_record(
      hold.ring, base_, ledger, 0, kStep,
      [&](std::uint64_t claimed) { write_journal(kStep, {&hold, claimed}, nullptr); });
  shm::complete_host_record(hold.ring, position, has_flag(shm::kTimed));
}

std::uint64_t Event::begin(std::uint64_t expected) {
  Hold& hold = require_live();
  const std::uint64_t position = claim_on_host(hold, expected, JournalStep::kPromiseBegun);
  shm::notify(hold.ring);
  return note_made(position - base_);
}

void Event::complete(std::uint64_t sequence) {
  const Hold& hold = require_live();
  journal(JournalStep::kPromiseKept, {&hold, base_ + sequence});
  shm::complete_host_record(hold.ring, base_ + sequence, has_flag(shm::kTimed));
  // The record has failed all the same if the event broke before that.
  if (shm::outcome_of(*hold.ring, base_ + sequence) != shm::Outcome::kCompleted) {
    fail_broken(sequence);
  }
}

std::uint64_t Event::claim_on_host(Hold& hold, std::uint64_t expected, JournalStep step) const {
  for (;;) {
    try {
      const std::scoped_lock lock(hold.record_mutex);
      return shm::begin_host_record(
          hold.ring, base_, *hold.session->holds.recorder_for(hold, nullptr).ledger, expected, step,
          [&](std::uint64_t position) { write_journal(step, {&hold, position}, nullptr); });
    } catch (const base::Error& error) {
      if (error.code() != Code::kRingFull || !await_slot_of_next_record(hold)) {
        throw;
      }
    }
  }
}

void Event::synchronize(std::uint64_t sequence, base::Nanos timeout) {
  note_wait(sequence);
  const std::optional<Record> record = locate(sequence);
  if (!record) {
    return;
  }
  if (is_complete(sequence)) {
    journal(JournalStep::kHostWaitEnded, *record);
    return;
  }
  const NvtxRange range("evring synchronize");
  if (!is_complete(sequence,
                   await_outcome(*record, wait_policy(), base::Deadline::after(timeout)))) {
    fail_timeout(record->ring(), sequence, sequence <= last_made(), timeout);
  }
}

void Event::synchronize_made(std::uint64_t sequence, base::Deadline deadline, base::Nanos timeout) {
  const NvtxRange range("evring wait for the record to be made");
  const Record record{&require_live(), base_ + sequence};
  if (!await_made(record, wait_policy(), deadline)) {
    fail_timeout(record.ring(), sequence, false, timeout);
  }
}

bool Event::guards_host(std::uint64_t sequence) {
  const std::optional<Record> record = locate(sequence);
  if (!record || has_flag(shm::kIsMirror) || sequence > last_made() ||
      record->outcome() != shm::Outcome::kPending) {
    return false;
  }
  // Where promises and stream records are mixed, a record before the last promise may be either.
  if (record->may_be_on_gpu() && ring_->last_promise.load() < record->position) {
    return false;
  }
  Hold& hold = require_live();
  const std::scoped_lock lock(hold.record_mutex);
  for (const RecorderState* own = hold.recorders; own != nullptr; own = own->next) {
    if (own->ledger->claims[shm::slot_of(record->position)].load() >= record->position) {
      return false;
    }
  }
  return true;
}

// Makes sure that the ring's latest record is the event's.
void Event::catch_up(base::Nanos timeout) {
  const Hold* hold = live();
  if (hold != nullptr && has_flag(shm::kIsMirror)) {
    if (!await_refresh({hold, hold->ring->read.load() + 1}, base::Deadline::after(timeout))) {
      fail(Code::kTimeout, "the host of ", shm::describe(hold->ring),
           " has not told its latest record after ", base::seconds_text(timeout));
    }
    // A record may have been made there that never reached this host.
    if (hold->ring->phase.load() == shm::kReleased &&
        shm::report_of(hold->ring).cause == Code::kPeerLost) {
      fail_broken(last_made() + 1);
    }
  } else if (hold != nullptr && hold->ring->is_replayed.load() != 0) {
    fail(Code::kUnsupported,
         "a graph records this event, so its latest record lags behind the graph's launches; "
         "use the fence of record k for replay k");
  }
}

void Event::require_known(std::uint64_t sequence) const {
  if (sequence >= shm::kMaxPosition) {
    fail(Code::kInvalidArgument, "sequence ", sequence, " is beyond any that an event can reach");
  }
  if (sequence > known_made_.load(std::memory_order_relaxed)) {
    shm::fail_finished_fence(sequence);
  }
}

void Event::fail_broken(std::uint64_t sequence) const {
  throw shm::BrokenError(hold_.load()->ring, sequence);
}

}  // namespace evring::client
