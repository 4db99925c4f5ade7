#include <algorithm>
#include <array>
#include <boost/container/flat_map.hpp>

#include "client/event/break_after.hpp"
#include "client/event/graphs.hpp"
#include "client/event/many.hpp"
#include "client/event/streams.hpp"
#include "client/session/journal.hpp"
#include "shm/breaking.hpp"
#include "shm/waiter.hpp"

namespace evring::client {
namespace {

// The deadlines of one call, which are withdrawn unless its waits get enqueued.
class PostedDeadlines {
 public:
  PostedDeadlines() = default;
  PostedDeadlines(const PostedDeadlines&) = delete;
  PostedDeadlines& operator=(const PostedDeadlines&) = delete;
  ~PostedDeadlines() {
    if (generation_ == base::Generation::current()) {  // The interrupt check may fork.
      for (const auto& [deadlines, ticket] : posted_) {
        deadlines->withdraw(ticket);
      }
    }
  }

  // Returns whether the wait has one.
  bool post(const Fence& fence, const WaitOptions& options, std::uint32_t kind,
            base::Instant since) {
    posted_.reserve(posted_.size() + 1);
    const auto ticket = post_deadline(fence, options, kind, since);
    if (ticket) {
      posted_.emplace_back(&fence.event->require_live().session->deadlines, *ticket);
    }
    return ticket.has_value();
  }

  void keep() noexcept { posted_.clear(); }

 private:
  const std::uint32_t generation_ = base::Generation::current();
  SmallVector<std::pair<Deadlines*, Deadlines::Posting>> posted_;
};

// For a record that has been made, or is waited for ahead. Throws if it has failed.
[[gnu::always_inline]] inline bool must_wait(const Fence& fence, const Record& record,
                                             void* stream) {
  const bool is_complete = fence.event->is_complete(fence.sequence);
  journal(JournalStep::kStreamWait, record, stream);
  return !is_complete;
}

// Blocks the host until the record has been made, unless the wait is ahead. All fences of one call
// share `deadline`.
void await_making(const Fence& fence, const WaitOptions& options,
                  std::optional<base::Deadline>& deadline) {
  const auto& [event, sequence] = fence;
  if (!options.ahead && sequence > event->last_made() && !event->query(sequence)) [[unlikely]] {
    deadline = deadline ? deadline : base::Deadline::after(options.timeout);
    event->synchronize_made(sequence, *deadline, options.timeout);
  }
}

gpu::Operation wait_for(const Record& record, gpu::Context& context) {
  return {gpu::Operation::kWait,
          gpu::signal_at(context.locate_ring(record.ring()), record.position), record.position};
}

gpu::Location gates_of(const Record& record, gpu::Context& context) {
  const ClientSlot& slot = record.hold->session->slot;
  return context.locate_gates(slot.arena, slot.client);
}

gpu::Operation wait_at(gpu::Location gates, StreamGuard::GateWait at_gate) noexcept {
  return {gpu::Operation::kWait, gates + at_gate.gate * sizeof(shm::Word64), at_gate.number};
}

[[gnu::always_inline]] inline void enqueue_logged(std::span<const gpu::Operation> operations,
                                                  const gpu::StreamInfo& info,
                                                  const GpuStream& stream,
                                                  StreamGuard::GateWait at_gate) {
  StreamGuard& guard = stream.runtime.guard;
  try {
    info.context->enqueue(stream.pointer, operations);
  } catch (const std::exception&) {
    guard.withdraw({info.context, info.key}, at_gate);
    throw;
  }
  guard.note_enqueued(at_gate);
}

void enqueue_waits(std::span<const StreamGuard::NewWait> waits, const gpu::StreamInfo& info,
                   const GpuStream& stream, std::uint32_t* status) {
  gpu::Context& context = *info.context;
  // Loading kernels later could block for ever behind these very waits.
  if (status != nullptr) {
    context.prepare();
  }
  context.prepare_to_fail();
  SmallVector<gpu::Operation> operations;
  for (const auto& wait : waits) {
    operations.push_back(wait_for(wait.record, context));
  }
  boost::container::small_flat_map<const Session*, gpu::Location, 1> gates;
  for (const auto& wait : waits) {
    gates.try_emplace(wait.record.hold->session, gates_of(wait.record, context));
  }
  operations.reserve(operations.size() + gates.size());
  const gpu::Verdict verdict = status != nullptr ? context.take_verdict() : gpu::Verdict{};
  stream.runtime.start();
  const StreamGuard::GateWait at_gate =
      stream.runtime.guard.log_waits({&context, info.key}, waits, verdict);
  stream.runtime.note_work();
  for (const auto& [arena, first_gate] : gates) {
    operations.push_back(wait_at(first_gate, at_gate));
  }
  enqueue_logged({operations.data(), operations.size()}, info, stream, at_gate);
  if (status != nullptr) {
    context.enqueue_verdict(stream.pointer, verdict, status);
  }
}

void wait_on_gpu(std::span<const Fence> fences, const GpuStream& stream,
                 const WaitOptions& options) {
  try {
    // First, since a deadline also covers the time for which the host blocks.
    PostedDeadlines deadlines;
    SmallVector<bool> has_deadline(fences.size());
    if (may_have_deadline(options)) {
      const base::Instant now = base::Clock::now();
      for (std::size_t i = 0; i < fences.size(); ++i) {
        has_deadline[i] = deadlines.post(fences[i], options, shm::kStreamWaiter, now);
      }
    }
    SmallVector<StreamGuard::NewWait> waits;
    std::optional<base::Deadline> timeout;
    for (std::size_t i = 0; i < fences.size(); ++i) {
      const Fence& fence = fences[i];
      await_making(fence, options, timeout);
      if (const auto record = fence.event->locate(fence.sequence);
          record && must_wait(fence, *record, stream.pointer)) {
        waits.push_back({*record, fence.event->responsibility_for(options), has_deadline[i]});
      }
    }
    if (!waits.empty()) {
      enqueue_waits({waits.data(), waits.size()}, stream.inspect(), stream, options.status);
    } else if (options.status != nullptr) {
      stream.context().enqueue_store(stream.pointer, options.status, 0);
    }
    deadlines.keep();
    stream.runtime.note_work();
  } catch (const base::Error& error) {
    // Otherwise the word could still say 0, from an earlier wait. Bad arguments touch nothing.
    if (options.status != nullptr && error.code() != base::Code::kInvalidArgument) {
      stream.context().enqueue_store(stream.pointer, options.status, 1);
    }
    throw;
  }
}

// What nearly every wait comes to: one record that has been made, no deadline and no status word.
[[gnu::always_inline]] inline void wait_for_one(const Fence& fence, const GpuStream& stream,
                                                const WaitOptions& options) {
  if (const auto record = fence.event->locate(fence.sequence);
      record && must_wait(fence, *record, stream.pointer)) {
    const gpu::StreamInfo info = stream.inspect();
    info.context->prepare_to_fail();
    std::array<gpu::Operation, 2> operations;
    operations[0] = wait_for(*record, *info.context);
    const gpu::Location gates = gates_of(*record, *info.context);
    stream.runtime.start();
    const StreamGuard::GateWait at_gate = stream.runtime.guard.log_wait(
        {info.context, info.key}, *record, fence.event->responsibility_for(options));
    stream.runtime.note_work();
    operations[1] = wait_at(gates, at_gate);
    enqueue_logged(operations, info, stream, at_gate);
  }
}

// Most waits end long before their deadline, so the daemon hears of one only once it has passed.
void wait_on_host_with_deadline(std::span<const Fence> fences, const WaitOptions& options) {
  const base::Instant start = base::Clock::now();
  const base::Deadline end(base::later(start, options.timeout));
  const base::Nanos break_after = options.break_after.value_or(kDefaultBreakAfter);
  std::size_t index = 0;
  try {
    wait_all(fences, break_after, index);
    return;
  } catch (const base::Error& error) {
    if (error.code() != base::Code::kTimeout || base::Clock::now() - start < break_after) {
      throw;
    }
  }
  PostedDeadlines deadlines;
  for (const Fence& fence : fences) {
    deadlines.post(fence, options, shm::kHostWaiter, start);
  }
  wait_all(fences, end.left(), index);
}

void wait_on_host(std::span<const Fence> fences, const WaitOptions& options) {
  if (options.status != nullptr) {
    *options.status = 1;
  }
  if (std::size_t index = 0; !may_have_deadline(options) ||
                             options.timeout <= options.break_after.value_or(kDefaultBreakAfter)) {
    wait_all(fences, options.timeout, index);
  } else {
    wait_on_host_with_deadline(fences, options);
  }
  if (options.status != nullptr) {
    *options.status = 0;
  }
}

}  // namespace

void wait(StreamRuntime& runtime, std::span<const Fence> fences, evring_stream stream,
          const WaitOptions& options) {
  if (stream.kind == EVRING_BACKEND_HOST) {
    wait_on_host(fences, options);
  } else if (const GpuStream on(runtime, stream); on.is_capturing()) [[unlikely]] {
    capture_waits(fences, on, options);
  } else if (fences.size() == 1 && !may_have_deadline(options) && options.status == nullptr)
      [[likely]] {
    std::optional<base::Deadline> timeout;
    await_making(fences.front(), options, timeout);
    wait_for_one(fences.front(), on, options);
  } else if (options.ahead && !runtime.may_wait_ahead) [[unlikely]] {
    WaitOptions blocking = options;
    blocking.ahead = false;
    blocking.timeout = std::min(options.timeout, options.break_after.value_or(kDefaultBreakAfter));
    blocking.break_after.reset();
    wait_on_gpu(fences, on, blocking);
  } else {
    wait_on_gpu(fences, on, options);
  }
  for (const Fence& fence : fences) {
    fence.event->note_wait(fence.sequence);
  }
}

namespace {

// Kept out of the usual case, which is a wait for an ordinary event on a stream that is running.
[[gnu::noinline]] std::uint64_t wait_anywhere_for_latest(StreamRuntime& runtime, Event& event,
                                                         evring_stream stream,
                                                         const WaitOptions& options) {
  const bool starts_replays = event.has_flag(shm::kExternal) &&
                              stream.kind != EVRING_BACKEND_HOST &&
                              GpuStream(runtime, stream).is_capturing();
  // After a warm-up, or in a second graph, starting again from record 1 would pass too early.
  if (starts_replays && event.has_waited()) {
    base::fail(base::Code::kUnsupported,
               "this Event has been waited for before, so it is unclear which record the graph's "
               "first replay is for; capture a wait for that record's fence");
  }
  const Fence fence{&event, starts_replays ? 1 : event.latest()};
  wait(runtime, {&fence, 1}, stream, options);
  return fence.sequence;
}

}  // namespace

std::uint64_t wait_for_latest(StreamRuntime& runtime, Event& event, evring_stream stream,
                              const WaitOptions& options) {
  if (stream.kind != EVRING_BACKEND_HOST && !event.has_flag(shm::kExternal)) [[likely]] {
    if (const GpuStream on(runtime, stream); !on.is_capturing()) [[likely]] {
      const Fence fence{&event, event.latest()};
      wait_for_one(fence, on, options);
      return fence.sequence;
    }
  }
  return wait_anywhere_for_latest(runtime, event, stream, options);
}

}  // namespace evring::client
