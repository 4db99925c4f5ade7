#include <algorithm>

#include <exception>

#include "client/core/graphs.hpp"
#include "client/core/streams.hpp"
#include "shm/breaking.hpp"

namespace evring::client {
namespace {

// Locks the events' rings in the order of their addresses, so that batches cannot deadlock.
class RecordLocks {
 public:
  explicit RecordLocks(std::span<const Recording> recordings) {
    for (const Recording& recording : recordings) {
      holds_.push_back(&recording.event->require_live());
    }
    if (holds_.size() > 1) {
      std::ranges::sort(holds_);
      if (std::ranges::adjacent_find(holds_) != holds_.end()) {
        base::fail(base::Code::kInvalidArgument, "the same event is in the batch twice");
      }
    }
    for (Hold* hold : holds_) {
      hold->record_mutex.lock();
    }
  }
  RecordLocks(const RecordLocks&) = delete;
  RecordLocks& operator=(const RecordLocks&) = delete;
  ~RecordLocks() {
    for (Hold* hold : holds_) {
      hold->record_mutex.unlock();
    }
  }

 private:
  Few<Hold*> holds_;
};

// Whether a stream record must wait for the last record on its slot before it overwrites it.
bool must_wait_for_slot(Account& account, std::uint64_t stream, std::uint64_t position) noexcept {
  if (stream == 0 || stream != account.run_stream || position != account.run_last + 1) {
    account.run_stream = stream;
    account.run_first = position;
  }
  account.run_last = position;
  // If that one is on the same stream, the stream's own order is enough.
  return position - account.run_first < shm::kSlots &&
         shm::is_behind(*account.ring, account.base, position);
}

// Returns the first refusal.
std::exception_ptr claim_all(std::span<Recording> recordings, gpu::Context& context) {
  std::exception_ptr refusal;
  for (Recording& recording : recordings) {
    Hold& hold = recording.event->require_live();
    const shm::Claim claim =
        shm::claim(*hold.ring, hold.base, *hold.account_for(&context).ledger, shm::Recorder::kGpu,
                   shm::position_expected(hold.base, recording.expected));
    if (claim.result == shm::Claim::kClaimed) [[likely]] {
      recording.sequence = claim.position - hold.base;
    } else if (!refusal) {
      try {
        shm::fail_claim(hold.ring, hold.base, claim, recording.expected);
      } catch (const std::exception&) {
        refusal = std::current_exception();
      }
    }
  }
  return refusal;
}

void for_each_claimed(std::span<const Recording> recordings, const auto& visit) {
  for (const Recording& recording : recordings) {
    if (recording.sequence != 0) [[likely]] {
      visit(*recording.event, recording.event->require_live(),
            recording.event->base() + recording.sequence);
    }
  }
}

void enqueue_all(std::span<const Recording> recordings, gpu::Context& context, void* stream,
                 std::uint64_t stream_id) {
  Few<gpu::Operation> operations;
  for_each_claimed(recordings, [&](const Event& event, Hold& hold, std::uint64_t position) {
    Account& account = hold.account_for(&context);
    const gpu::Location signal = gpu::signal_at(account.ring_location, position);
    if (must_wait_for_slot(account, stream_id, position)) {
      operations.push_back({gpu::Operation::kWait, signal, position - shm::kSlots});
    }
    if (event.has_flag(shm::kTimed)) {
      context.enqueue(stream, {operations.data(), operations.size()});
      operations.clear();
      context.enqueue_stamp(stream, context.locate_stamp(hold.ring, position), position);
    }
    operations.push_back({gpu::Operation::kWrite, signal, position});
  });
  context.enqueue(stream, {operations.data(), operations.size()});
}

// Under the hold's record_mutex.
void prepare(Event& event, gpu::Context& context) {
  Hold& hold = event.require_live();
  event.bind(context.device());
  hold.account_for(&context);
  if (event.has_flag(shm::kTimed)) {
    context.locate_stamp(hold.ring, 0);
    context.prepare();
  }
}

void record_on_gpu(std::span<Recording> recordings, evring_stream stream) {
  Process& process = Process::current();
  gpu::Driver& driver = process.driver(stream.kind);
  if (driver.is_capturing(stream.pointer)) [[unlikely]] {
    capture_records(recordings, driver, stream.pointer);
    return;
  }
  // All that can go wrong comes before the claims, which cannot be taken back.
  gpu::Context& context = driver.context_of(stream.pointer);
  const std::uint64_t stream_id = driver.id_of(stream.pointer);
  Housekeeper& housekeeper = process.start_gpu_work();
  const RecordLocks locks(recordings);
  for (const Recording& recording : recordings) {
    prepare(*recording.event, context);
  }
  const std::exception_ptr refusal = claim_all(recordings, context);
  housekeeper.note_stream_record();
  try {
    enqueue_all(recordings, context, stream.pointer, stream_id);
  } catch (const std::exception& error) {
    for_each_claimed(recordings, [&](Event&, const Hold& hold, std::uint64_t) {
      hold.attachment->request_break(hold, base::Code::kDeviceError, error.what());
    });
    for_each_claimed(recordings, [](Event&, const Hold& hold, std::uint64_t position) {
      throw shm::BrokenError(hold.ring, position - hold.base);
    });
  }
  for_each_claimed(recordings, [](Event& event, const Hold& hold, std::uint64_t position) {
    shm::publish(*hold.ring, position);
    shm::notify(hold.ring);
    event.note_made(position - hold.base);
  });
  if (refusal) {
    std::rethrow_exception(refusal);
  }
}

}  // namespace

void record(std::span<Recording> recordings, evring_stream stream) {
  if (stream.kind != EVRING_BACKEND_HOST) {
    record_on_gpu(recordings, stream);
    return;
  }
  std::exception_ptr refusal;
  for (Recording& recording : recordings) {
    try {
      recording.sequence = recording.event->record_on_host(recording.expected);
    } catch (const base::Error&) {
      refusal = refusal ? refusal : std::current_exception();
    }
  }
  if (refusal) {
    std::rethrow_exception(refusal);
  }
}

void prepare_record(Event& event, evring_stream stream) {
  Hold& hold = event.require_live();
  const std::scoped_lock lock(hold.record_mutex);
  if (stream.kind == EVRING_BACKEND_HOST) {
    hold.account_for(nullptr);
    return;
  }
  Process& process = Process::current();
  prepare(event, process.driver(stream.kind).context_of(stream.pointer));
  process.start_gpu_work();
}

}  // namespace evring::client
