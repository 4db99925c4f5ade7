#include "client/event/graphs.hpp"

#include <algorithm>
#include <vector>

#include "client/event/break_after.hpp"
#include "client/session/journal.hpp"
#include "shm/breaking.hpp"

namespace evring::client {
namespace {

using base::Code;

void refuse_if(bool refused, const char* why) {
  if (refused) {
    base::fail(Code::kUnsupported, "the stream is being captured into a graph, ", why);
  }
}

void require_external(const Event& event) {
  refuse_if(!event.has_flag(shm::kExternal), "which needs an event that was created as external");
}

gpu::Graphs& graphs_of(gpu::Context& context) {
  refuse_if(context.graphs() == nullptr, "which this back end cannot replay");
  return *context.graphs();
}

// A replay has no caller to tell of its trouble, so it breaks the event, which tells everybody.
// Returns whether there was none.
bool or_abort(Event& event, const auto& work) noexcept try {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    event.abort(base::concat("a graph's replay failed: ", error.what()), {});
    return false;
  }
} catch (const std::exception&) {
  return false;  // Out of memory twice over.
}

class ReplayedRecord final : public gpu::Replayed, public FaultDetector::Dependent {
 public:
  // A producer of its own, so that the event outlives its Event for as long as the graph does.
  ReplayedRecord(Event& event, gpu::Context& context, StreamGuard& guard)
      : guard_(guard),
        event_(Event::import(*event.require_live().session, event.handle(), {.producer = true})),
        hold_(event_->require_live()),
        context_(context),
        recorder_(hold_.session->ledgers.open(hold_.ring, hold_.base, nullptr)) {
    recorder_.next = nullptr;
    guard_.add_replayed(context_, hold_);
  }
  ReplayedRecord(const ReplayedRecord&) = delete;
  ReplayedRecord& operator=(const ReplayedRecord&) = delete;
  ~ReplayedRecord() override {
    guard_.remove_replayed(context_, hold_);
    hold_.session->ledgers.close(&recorder_);
  }

  void run() noexcept override {
    // Not under Hold::record_mutex, whose holder may be blocked on a full stream behind this graph.
    const std::scoped_lock lock(mutex_);
    or_abort(*event_, [this] { event_->record_on_host_with(*recorder_.ledger); });
  }

  // A launch leaves nothing pending for the FaultDetector to find, and a fault skips host
  // functions.
  void on_fault(const std::string& fault) override {
    if (hold_.ring->cause.load() == 0) {
      hold_.session->request_break(hold_, Code::kDeviceError,
                                   "a graph was to record it when " + fault);
    }
  }

 private:
  StreamGuard& guard_;
  Event::Owned event_;
  const Hold& hold_;
  gpu::Context& context_;
  std::mutex mutex_;  // For the ledger.
  RecorderState& recorder_;
};

class ReplayedWait final : public gpu::Replayed, public std::enable_shared_from_this<ReplayedWait> {
 public:
  struct Latch {
    shm::Word64 is_open;
    shm::Word32 has_failed;
  };

  ReplayedWait(std::span<const Fence> fences, gpu::Context& context, const GpuStream& stream,
               const WaitOptions& options)
      : runtime_(stream.runtime), context_(context), stream_(stream.pointer), options_(options) {
    options_.ahead = true;  // No host is there to wait for the record to be made.
    for (const auto& [event, sequence] : fences) {
      const Hold& hold = event->require_live();
      awaited_.push_back({event->share(), sequence,
                          runtime_.guard.capture_wait(context, {&hold, hold.base + sequence},
                                                      event->responsibility_for(options))});
    }
    cell_ = context.take_cell();
  }
  ReplayedWait(const ReplayedWait&) = delete;
  ReplayedWait& operator=(const ReplayedWait&) = delete;
  ~ReplayedWait() override { context_.return_cell(cell_); }

  [[nodiscard]] gpu::Location latch() const noexcept { return cell_; }

  void run() noexcept override {
    const std::uint64_t replay = shut_latch();
    for (const Awaited& awaited : awaited_) {
      // If there is no room for its deadline, the wait ends with the break that says so.
      if (!or_abort(*awaited.event, [&] { watch(awaited, replay, true); })) {
        or_abort(*awaited.event, [&] { watch(awaited, replay, false); });
      }
    }
  }

 private:
  struct Awaited {
    Event::Shared event;
    std::uint64_t first;
    StreamGuard::CapturedWait captured;
  };

  // Returns how many replays came before this one.
  std::uint64_t shut_latch() noexcept {
    const std::scoped_lock lock(mutex_);
    cell_.as<Latch>().is_open.store(0);
    if (unfinished_ == 0) {
      cell_.as<Latch>().has_failed.store(0);
    }
    // It counts across replays, so that two instances of the graph cannot open it for each other.
    unfinished_ += awaited_.size();
    return replays_++;
  }

  void watch(const Awaited& awaited, std::uint64_t replay, bool with_deadline) {
    const Fence fence{awaited.event.get(), awaited.first + replay};
    const Hold& hold = fence.event->require_live();
    const Record record{&hold, hold.base + fence.sequence};
    journal(JournalStep::kStreamWait, record, stream_);
    if (const shm::Outcome outcome = record.outcome(); outcome != shm::Outcome::kPending) {
      end(awaited, record, outcome);
      return;
    }
    if (!with_deadline || !post_deadline(fence, options_, shm::kStreamWaiter, base::Clock::now())) {
      hold.session->wait_report.note_stream_wait(record.waited_for_since({}));
    }
    runtime_.watcher.add(record, {.is_reported = false},
                         [self = shared_from_this(), &awaited, record](shm::Outcome outcome) {
                           self->end(awaited, record, outcome);
                         });
  }

  void end(const Awaited& awaited, const Record& record, shm::Outcome outcome) {
    if (outcome == shm::Outcome::kCompleted) {
      count(outcome);
    } else {
      runtime_.guard.note_failed_replay(
          awaited.captured, record, [self = shared_from_this(), outcome] { self->count(outcome); });
    }
  }

  void count(shm::Outcome outcome) noexcept {
    const std::scoped_lock lock(mutex_);
    if (outcome == shm::Outcome::kFailed) {
      cell_.as<Latch>().has_failed.store(1);
    }
    if (--unfinished_ == 0) {
      cell_.as<Latch>().is_open.store(1);
    }
  }

  StreamRuntime& runtime_;
  gpu::Context& context_;
  void* const stream_;  // The one that was captured, which names the wait in a trace.
  WaitOptions options_;
  gpu::Location cell_{};
  std::vector<Awaited> awaited_;
  std::mutex mutex_;
  std::uint64_t replays_ = 0;
  std::size_t unfinished_ = 0;
};

}  // namespace

void capture_records(std::span<Event* const> events, std::uint64_t expected,
                     const GpuStream& stream) {
  for (const Event* event : events) {
    require_external(*event);
    refuse_if(event->has_flag(shm::kTimed), "whose replays cannot be timed");
  }
  refuse_if(expected != 0, "where a record's sequence differs on each replay");
  gpu::Context& context = stream.context();
  gpu::Graphs& graphs = graphs_of(context);
  const auto capture = static_cast<std::uint32_t>(graphs.capture_id(stream.pointer));
  for (Event* event : events) {
    event->bind(context.device());
    refuse_if(
        event->require_live().last_capture.load() == capture,
        "which records this event already; a second record would pair replay k with record 2k");
  }
  for (Event* each : events) {
    Event& event = *each;
    Hold& hold = event.require_live();
    hold.last_capture.store(capture);
    // A launch that has not run owes no record yet, so only as a producer does a death break it.
    event.declare_producer();
    hold.ring->is_replayed.store(1);
    const auto record = std::make_shared<ReplayedRecord>(event, context, stream.runtime.guard);
    context.locate_ring(
        hold.ring);  // The FaultDetector asks a context about memory that it has registered.
    stream.runtime.start();
    stream.runtime.faults.add_dependent(context, record);
    stream.runtime.note_work();
    graphs.capture_call(stream.pointer, record);
  }
}

void capture_waits(std::span<const Fence> fences, const GpuStream& stream,
                   const WaitOptions& options) {
  for (const Fence& fence : fences) {
    require_external(*fence.event);
    refuse_if(fence.sequence == 0, "where a wait starts from a record, and 0 is none");
    fence.event->query(fence.sequence);
  }
  if (fences.empty()) {
    return;
  }
  gpu::Context& context = stream.context();
  gpu::Graphs& graphs = graphs_of(context);
  stream.runtime.start();
  const auto wait = std::make_shared<ReplayedWait>(fences, context, stream, options);
  graphs.capture_call(stream.pointer, wait);
  const gpu::Operation until_open{gpu::Operation::kWait, wait->latch(), 1};
  context.enqueue(stream.pointer, {&until_open, 1});
  if (options.status != nullptr) {
    graphs.capture_copy(stream.pointer, wait->latch() + offsetof(ReplayedWait::Latch, has_failed),
                        options.status);
  }
}

}  // namespace evring::client
