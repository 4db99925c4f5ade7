// Waiting for records, on the host and on streams.
#include "base/text.hpp"
#include "client/core/event.hpp"
#include "client/core/host_wait.hpp"
#include "shm/breaking.hpp"

namespace evring::client {
namespace {

using base::Code;
using base::fail;

[[noreturn]] void fail_timeout(const shm::RingRef& ring, std::uint64_t sequence, bool is_made,
                               base::Nanos timeout) {
  fail(Code::kTimeout, "record ", sequence, " of ", shm::describe(ring),
       is_made ? " is still pending after " : " has not been made after ",
       base::seconds_text(timeout));
}

}  // namespace

void Event::synchronize(std::uint64_t sequence, base::Nanos timeout) {
  if (query(sequence)) {
    return;
  }
  const shm::RingRef& ring = require_live().ring;
  if (!is_complete(sequence, await_outcome(ring, base_ + sequence, wait_policy_,
                                           base::Deadline::after(timeout)))) {
    fail_timeout(ring, sequence, sequence <= latest(), timeout);
  }
}

void Event::wait(std::uint64_t sequence, evring_stream stream, const WaitOptions& options) {
  if (stream.kind == EVRING_BACKEND_HOST) {
    synchronize(sequence, options.timeout);
    return;
  }
  Process& process = Process::current();
  gpu::Driver& driver = process.driver(stream.kind);
  driver.refuse_capture(stream.pointer);
  if (query(sequence)) {
    return;
  }
  Hold& hold = require_live();
  const std::uint64_t position = base_ + sequence;
  gpu::Context& context = *driver.inspect(stream.pointer).context;
  const gpu::DeviceAddress signal = gpu::signal_at(context.signals_of(hold.ring), position);
  const auto enqueue = [&] { context.enqueue_wait(stream.pointer, signal, position); };

  const std::uint64_t last_made = latest();
  if (sequence <= last_made) {
    enqueue();
  } else if (options.ahead) {
    if (sequence - last_made > shm::kMaxAhead) {
      fail(Code::kInvalidArgument, "record ", sequence, " is more than ", shm::kMaxAhead,
           " ahead of the latest, ", last_made);
    }
    process.housekeeper();
    hold.attachment->waits_ahead.add(hold, position, options.break_after, enqueue);
  } else if (!await_made(hold.ring, position, wait_policy_,
                         base::Deadline::after(options.timeout))) {
    fail_timeout(hold.ring, sequence, false, options.timeout);
  } else if (!query(sequence)) {
    enqueue();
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
