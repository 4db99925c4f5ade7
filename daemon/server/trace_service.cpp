// The public call that streams a trace.
#include <deque>
#include <numeric>

#include "daemon/server/messages.hpp"
#include "daemon/server/router.hpp"
#include "daemon/server/services.hpp"
#include "daemon/server/stream_call.hpp"
#include "evring/v1/trace_service.grpc.pb.h"

namespace evring::daemon {
namespace {

constexpr std::uint32_t kMaxOpenTraces = 4;
constexpr std::size_t kMaxUnwrittenBatches = 32;
constexpr std::size_t kMaxUnwrittenBytes = 4 << 20;

static_assert(static_cast<int>(shm::JournalStep::kHostRecord) == v1::TraceStep::HOST_RECORD &&
              static_cast<int>(shm::JournalStep::kHostWaitEnded) ==
                  v1::TraceStep::HOST_WAIT_ENDED &&
              static_cast<int>(TraceBatch::kSeenCompleted) == v1::TraceStep::SEEN_COMPLETED &&
              static_cast<int>(TraceBatch::kSeenFailed) == v1::TraceStep::SEEN_FAILED);

v1::TraceBatch message_of(const TraceBatch& batch) {
  v1::TraceBatch message;
  message.set_until_ns(base::to_ns(batch.until));
  for (const auto& [entry, event, process] : batch.steps) {
    v1::TraceStep& step = *message.add_steps();
    step.set_kind(static_cast<v1::TraceStep::Kind>(entry.step));
    step.set_time_ns(entry.time);
    step.set_event(event);
    step.set_sequence(entry.position - entry.base);
    step.set_process(process);
    step.set_thread(entry.thread);
    step.set_stream(entry.stream);
    step.set_pending(entry.is_unfinished != 0);
  }
  for (const TraceBatch::Event& event : batch.events) {
    v1::TracedEvent& traced = *message.add_events();
    traced.set_id(event.id);
    traced.set_name(event.name);
    traced.set_label(event.label);
    if (event.failure) {
      fill(*traced.mutable_failure(), *event.failure);
    }
  }
  for (const TraceBatch::Process& process : batch.processes) {
    v1::TracedProcess& traced = *message.add_processes();
    traced.set_id(process.id);
    fill(*traced.mutable_process(), process.info);
  }
  return message;
}

// A Trace stream. Its batches stay in memory until the caller has read them, so it counts against
// kMaxOpenTraces for that long.
class TraceCall final : public StreamCall<v1::TraceBatch, TraceSink> {
 public:
  TraceCall(CallContext* context, std::atomic<std::uint32_t>& open)
      : StreamCall(context), open_(open), ahead_(open++) {}
  TraceCall(const TraceCall&) = delete;
  TraceCall& operator=(const TraceCall&) = delete;
  ~TraceCall() override { --open_; }

  void begin(Domain& domain, CallId call, const v1::TraceRequest& request) {
    if (ahead_ >= kMaxOpenTraces) {
      base::fail(base::Code::kQuotaExceeded, kMaxOpenTraces, " traces are being taken already");
    }
    domain_ = domain.environment().domain;
    domain.traces().begin(
        call, request.has_duration() ? span_of(request.duration(), "duration") : base::Nanos::max(),
        *this);
  }

 private:
  bool is_full() override {
    sizes_.resize(unwritten());
    return sizes_.size() >= kMaxUnwrittenBatches ||
           std::reduce(sizes_.begin(), sizes_.end()) >= kMaxUnwrittenBytes;
  }

  void send(const TraceBatch& batch, std::uint64_t missed) override {
    v1::TraceBatch message = message_of(batch);
    message.set_domain(domain_);
    message.set_dropped(batch.dropped + missed);
    sizes_.push_front(message.SpaceUsedLong());
    write(std::move(message));
  }

  std::atomic<std::uint32_t>& open_;
  std::uint32_t ahead_;  // How many were open when this one came.
  std::string domain_;
  std::deque<std::size_t> sizes_;  // Of its latest batches in memory, the newest first.
};

class TraceService final : public v1::TraceService::CallbackService {
 public:
  TraceService(DomainRegistry& registry, DomainPtr own) : router_(registry, std::move(own)) {}

 private:
  grpc::ServerWriteReactor<v1::TraceBatch>* Trace(CallContext* context,
                                                  const v1::TraceRequest* request) override {
    auto* trace = new TraceCall(context, open_traces_);
    trace->start(router_.route(request),
                 [=](Domain& domain, CallId call) { trace->begin(domain, call, *request); });
    return trace;
  }

  Router router_;
  std::atomic<std::uint32_t> open_traces_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> make_trace_service(DomainRegistry& registry, DomainPtr own) {
  return std::make_unique<TraceService>(registry, std::move(own));
}

}  // namespace evring::daemon
