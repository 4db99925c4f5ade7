#include <algorithm>
#include <array>
#include <exception>

#include "client/event/graphs.hpp"
#include "client/event/streams.hpp"
#include "client/session/journal.hpp"
#include "shm/breaking.hpp"

namespace evring::client {
namespace {

// One record on its way to a stream. Its steps are inlined into their two callers: beside a driver
// call of a microsecond, calls and loops here would add a tenth.
class StreamRecord {
 public:
  // Outside the event's lock, since registering or loading can block until a host record is made.
  [[gnu::always_inline]] StreamRecord(Event& event, gpu::Context& context)
      : event_(&event), hold_(&event.require_live()), ring_(context.locate_ring(hold_->ring)) {
    event.bind(context.device());
    if (event.has_flag(shm::kTimed)) [[unlikely]] {
      context.locate_stamp(hold_->ring, 0);
      context.prepare();
    }
  }

  [[nodiscard]] base::LightMutex& mutex() const noexcept { return hold_->record_mutex; }
  [[nodiscard]] bool is_claimed() const noexcept { return claim_.result == shm::Claim::kClaimed; }

  // The rest is under that mutex. This is the last step that can throw before a claim.
  [[gnu::always_inline]] void open_recorder(gpu::Context& context) {
    recorder_ = &hold_->session->holds.recorder_for(*hold_, &context);
  }

  [[gnu::always_inline]] void claim(std::uint64_t expected, void* stream) noexcept {
    claim_ = shm::claim(*hold_->ring, hold_->base, *recorder_->ledger, shm::Recorder::kGpu,
                        shm::position_expected(hold_->base, expected));
    if (is_claimed()) [[likely]] {
      journal(JournalStep::kStreamRecord, {hold_, claim_.position}, stream);
    }
  }

  // Appends up to two operations to [first, end), and returns the new end. A timestamp is a kernel
  // and not an operation, so for a timed event all that comes before it is enqueued here.
  [[gnu::always_inline]] gpu::Operation* append(gpu::Operation* first, gpu::Operation* end,
                                                void* stream, const gpu::StreamInfo& info,
                                                StreamRuntime& runtime) {
    const std::uint64_t position = claim_.position;
    const gpu::Location signal = gpu::signal_at(ring_, position);
    hold_->session->ledgers.note_active(*recorder_);
    runtime.note_work();
    if (!log_with_guard(info, runtime.guard)) [[unlikely]] {
      shm::keep_from_gpu(*hold_->ring, claim_);
      return end;
    }
    if (must_wait_for_slot(info.id)) [[unlikely]] {
      shm::raise_to(hold_->ring->last_slot_wait, position);
      *end++ = {gpu::Operation::kWait, signal, position - shm::kSlots};
      hold_->session->wait_report.note_stream_wait(
          Record{hold_, position - shm::kSlots}.waited_for_since({}));
    }
    if (event_->has_flag(shm::kTimed)) [[unlikely]] {
      gpu::Context& context = *recorder_->context;
      context.enqueue(stream, {first, std::exchange(end, first)});
      context.enqueue_stamp(stream, context.locate_stamp(hold_->ring, position), position);
    }
    *end++ = {gpu::Operation::kWrite, signal, position};
    return end;
  }

  // Nothing will ever complete the record, and a claim cannot be taken back.
  void give_up(const char* reason) {
    if (is_claimed()) {
      hold_->session->request_break(*hold_, base::Code::kDeviceError, reason);
      claim_.result = shm::Claim::kBroken;
    }
  }

  // Returns the record's sequence.
  [[gnu::always_inline]] std::uint64_t publish(const StreamGuard& guard) noexcept {
    recorder_->last_enqueued_at = guard.last_number();
    shm::publish(*hold_->ring, claim_.position);
    shm::notify(hold_->ring);
    return event_->note_made(claim_.position - hold_->base);
  }

  [[noreturn]] void fail(std::uint64_t expected) const {
    shm::fail_claim(hold_->ring, hold_->base, claim_, expected);
  }

 private:
  // False for a record behind a failed wait, whose signal must never be written.
  [[gnu::always_inline]] bool log_with_guard(const gpu::StreamInfo& info, StreamGuard& guard) {
    RecorderState& recorder = *recorder_;
    const bool has_predecessor = std::exchange(recorder.last_stream, info.key) == info.key;
    if (guard.log_record({info.context, info.key}, {hold_, claim_.position},
                         {has_predecessor ? recorder.run_last : 0, recorder.last_enqueued_at}))
        [[likely]] {
      return true;
    }
    recorder.run_stream = 0;  // Or the slot's next record would complete this one.
    recorder.run_last = claim_.position;
    return false;
  }

  // Whether the stream must wait for the last record on the slot before it overwrites it.
  [[gnu::always_inline]] bool must_wait_for_slot(std::uint64_t stream) noexcept {
    RecorderState& recorder = *recorder_;
    const std::uint64_t position = claim_.position;
    const bool continues =
        stream != 0 && stream == recorder.run_stream && position == recorder.run_last + 1;
    recorder.run_stream = stream;
    recorder.run_last = position;
    recorder.run_length = continues ? std::min(recorder.run_length, shm::kSlots) + 1 : 1;
    // If that one is on the same stream, the stream's own order is enough.
    return recorder.run_length <= shm::kSlots &&
           shm::is_slot_busy(*recorder.ring, recorder.base, position);
  }

  Event* event_;
  Hold* hold_;
  gpu::Location ring_;
  RecorderState* recorder_ = nullptr;
  shm::Claim claim_{};
};

void require_distinct(std::span<Event* const> events) {
  SmallVector<const Hold*> holds;
  for (Event* event : events) {
    holds.push_back(&event->require_live());
  }
  std::ranges::sort(holds);
  if (std::ranges::adjacent_find(holds) != holds.end()) {
    base::fail(base::Code::kInvalidArgument, "the same event is in the batch twice");
  }
}

// Holds the mutexes of a batch.
class BatchLock {
 public:
  BatchLock(std::span<const StreamRecord> records, std::span<Event* const> events)
      : records_(records) {
    const auto busy =
        std::ranges::find_if_not(records, [](const auto& each) { return each.mutex().try_lock(); });
    if (busy == records.end()) [[likely]] {
      return;
    }
    unlock({records.begin(), busy});
    require_distinct(events);
    // In the order of their addresses, so that two batches cannot deadlock.
    SmallVector<base::LightMutex*> mutexes;
    for (const StreamRecord& record : records) {
      mutexes.push_back(&record.mutex());
    }
    std::ranges::sort(mutexes);
    std::ranges::for_each(mutexes, &base::LightMutex::lock);
  }
  BatchLock(const BatchLock&) = delete;
  BatchLock& operator=(const BatchLock&) = delete;
  ~BatchLock() { unlock(records_); }

 private:
  static void unlock(std::span<const StreamRecord> records) noexcept {
    for (const StreamRecord& record : records) {
      record.mutex().unlock();
    }
  }

  std::span<const StreamRecord> records_;
};

void record_all_on_gpu(std::span<Event* const> events, const GpuStream& on,
                       std::uint64_t* sequences) {
  void* stream = on.pointer;
  const gpu::StreamInfo info = on.inspect();
  gpu::Context* context = info.context;
  on.runtime.start();
  SmallVector<StreamRecord> storage;
  storage.reserve(events.size());
  for (Event* event : events) {
    storage.emplace_back(*event, *context);
  }
  const std::span records(storage.data(), storage.size());
  boost::container::small_vector<gpu::Operation, 32> operations(2 * records.size(),
                                                                boost::container::default_init);
  const BatchLock lock(records, events);
  for (StreamRecord& record : records) {
    record.open_recorder(*context);
  }
  for (StreamRecord& record : records) {
    record.claim(0, stream);
  }

  try {
    gpu::Operation* end = operations.data();
    for (StreamRecord& record : records) {
      end = record.is_claimed() ? record.append(operations.data(), end, stream, info, on.runtime)
                                : end;
    }
    context->enqueue(stream, {operations.data(), end});
  } catch (const std::exception& error) {
    std::ranges::for_each(records, [&](StreamRecord& record) { record.give_up(error.what()); });
  }
  for (StreamRecord& record : records) {
    *sequences++ = record.is_claimed() ? record.publish(on.runtime.guard) : 0;
  }
  if (const auto refused = std::ranges::find(
          records, false, [](const StreamRecord& record) { return record.is_claimed(); });
      refused != records.end()) [[unlikely]] {
    refused->fail(0);
  }
}

void record_all_on_host(std::span<Event* const> events, std::uint64_t* sequences) {
  require_distinct(events);
  std::exception_ptr refusal;
  for (std::size_t i = 0; i < events.size(); ++i) {
    try {
      sequences[i] = events[i]->record_on_host(0);
    } catch (const base::Error&) {
      refusal = refusal ? refusal : std::current_exception();
    }
  }
  if (refusal) {
    std::rethrow_exception(refusal);
  }
}

}  // namespace

std::uint64_t record_on_gpu(Event& event, const GpuStream& stream, std::uint64_t expected) {
  if (stream.is_capturing()) [[unlikely]] {
    capture_records(std::array{&event}, expected, stream);
    return 0;
  }
  const gpu::StreamInfo info = stream.inspect();
  gpu::Context* context = info.context;
  stream.runtime.start();
  StreamRecord record(event, *context);
  const std::scoped_lock lock(record.mutex());
  record.open_recorder(*context);
  record.claim(expected, stream.pointer);
  if (record.is_claimed()) [[likely]] {
    try {
      std::array<gpu::Operation, 2> operations;
      gpu::Operation* first = operations.data();
      context->enqueue(stream.pointer,
                       {first, record.append(first, first, stream.pointer, info, stream.runtime)});
      return record.publish(stream.runtime.guard);
    } catch (const std::exception& error) {
      record.give_up(error.what());
    }
  }
  record.fail(expected);
}

void record_all(StreamRuntime& runtime, std::span<Event* const> events, evring_stream stream,
                std::uint64_t* sequences) {
  if (stream.kind == EVRING_BACKEND_HOST) {
    record_all_on_host(events, sequences);
  } else if (const GpuStream on(runtime, stream); on.is_capturing()) [[unlikely]] {
    require_distinct(events);
    capture_records(events, 0, on);
  } else {
    record_all_on_gpu(events, on, sequences);
  }
}

void prepare_record(StreamRuntime& runtime, Event& event, evring_stream stream) {
  if (stream.kind == EVRING_BACKEND_HOST) {
    event.prepare_host_record();
    return;
  }
  gpu::Context& context = GpuStream(runtime, stream).context();
  StreamRecord record(event, context);
  runtime.start();
  const std::scoped_lock lock(record.mutex());
  record.open_recorder(context);
}

}  // namespace evring::client
