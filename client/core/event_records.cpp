// Making records, on the host and on streams.
#include "client/core/event.hpp"
#include "shm/breaking.hpp"

namespace evring::client {
namespace {

// Under the hold's record_mutex. `context` is null for the host.
Account& account_for(Hold& hold, gpu::Context* context) {
  for (Account* account = hold.accounts; account != nullptr; account = account->next) {
    if (account->context == context) [[likely]] {
      return *account;
    }
  }
  const gpu::DeviceAddress signals = context != nullptr ? context->signals_of(hold.ring) : 0;
  Account& account = hold.attachment->ledgers.open(hold.ring, hold.base, context);
  account.signals = signals;
  account.next = std::exchange(hold.accounts, &account);
  return account;
}

// The position that a stream record must wait for before it overwrites its slot; 0 for none.
std::uint64_t predecessor_to_await(Account& account, std::uint64_t stream, std::uint64_t position) {
  if (stream == 0 || stream != account.run_stream || position != account.run_last + 1) {
    account.run_stream = stream;
    account.run_first = position;
  }
  account.run_last = position;
  // If it is on the same stream, the stream's own order is enough.
  const bool is_ordered = position - account.run_first >= shm::kSlots;
  return !is_ordered && shm::is_behind(*account.ring, account.base, position)
             ? position - shm::kSlots
             : 0;
}

}  // namespace

std::uint64_t Event::record(evring_stream stream, std::uint64_t expected) {
  Hold& hold = require_live();
  std::uint64_t position = 0;
  if (stream.kind == EVRING_BACKEND_HOST) {
    position = claim_on_host(hold, expected);
    shm::complete(*hold.ring, position);
  } else {
    position = record_on_stream(hold, stream, expected);
  }
  shm::notify(hold.ring);
  return note_made(position - base_);
}

std::uint64_t Event::begin(std::uint64_t expected) {
  Hold& hold = require_live();
  const std::uint64_t position = claim_on_host(hold, expected);
  shm::notify(hold.ring);
  return note_made(position - base_);
}

void Event::complete(std::uint64_t sequence) {
  const Hold& hold = require_live();
  shm::complete(*hold.ring, base_ + sequence);
  shm::notify(hold.ring);
  // Not completed even now, so a break came first.
  if (shm::outcome_of(*hold.ring, base_ + sequence) != shm::Outcome::kCompleted) {
    fail_broken(sequence);
  }
}

std::uint64_t Event::claim(Hold& hold, Account& account, std::uint64_t expected) const {
  const shm::Claim claim =
      shm::claim(*hold.ring, base_, *account.ledger,
                 account.context != nullptr ? shm::Recorder::kGpu : shm::Recorder::kHost,
                 shm::position_expected(base_, expected));
  if (claim.result != shm::Claim::kClaimed) [[unlikely]] {
    shm::fail_claim(hold.ring, base_, claim, expected);
  }
  return claim.position;
}

std::uint64_t Event::claim_on_host(Hold& hold, std::uint64_t expected) {
  const std::scoped_lock lock(hold.record_mutex);
  const std::uint64_t position = claim(hold, account_for(hold, nullptr), expected);
  shm::publish(*hold.ring, position);
  return position;
}

std::uint64_t Event::record_on_stream(Hold& hold, evring_stream stream, std::uint64_t expected) {
  // All that can be refused comes before the claim, which cannot be taken back.
  Process& process = Process::current();
  gpu::Driver& driver = process.driver(stream.kind);
  driver.refuse_capture(stream.pointer);
  const auto [context, stream_id] = driver.inspect(stream.pointer);
  if (device_.load(std::memory_order_relaxed) != &context->device()) [[unlikely]] {
    bind(context->device());
  }
  Housekeeper& housekeeper = process.housekeeper();

  const std::scoped_lock lock(hold.record_mutex);
  Account& account = account_for(hold, context);
  const std::uint64_t position = claim(hold, account, expected);
  housekeeper.note_stream_record();
  try {
    context->enqueue_write(stream.pointer, gpu::signal_at(account.signals, position), position,
                           predecessor_to_await(account, stream_id, position));
  } catch (const base::Error& error) {
    hold.attachment->request_break(hold, base::Code::kDeviceError, error.what());
    throw shm::BrokenError(hold.ring, position - base_);
  }
  shm::publish(*hold.ring, position);
  return position;
}

}  // namespace evring::client
