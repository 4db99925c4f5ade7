#include "client/event/timing.hpp"

#include "shm/stamp.hpp"

namespace evring::client {
namespace {

using base::Code;
using base::fail;

shm::Reading time_of(const Fence& fence, const char* which) {
  const auto& [event, sequence] = fence;
  if (!event->has_flag(shm::kTimed)) {
    fail(Code::kUnsupported, "the ", which, " event was not created as timed");
  }
  const Hold& hold = event->require_live();
  const bool completed = event->query(sequence);
  if (sequence == 0 || (!completed && sequence > event->last_made())) {
    fail(Code::kInvalidArgument, "the ", which, " record has not been made");
  }
  if (!completed) {
    fail(Code::kNotReady, "the ", which, " record is still pending");
  }
  const std::uint64_t position = hold.base + sequence;
  const auto reading = shm::read_stamp(shm::stamp_of(hold.ring, position), position);
  if (!reading) {
    fail(Code::kExpired, "the time of the ", which, " record, ", sequence,
         ", has been overwritten: an event keeps its last ", shm::kSlots);
  }
  return *reading;
}

// The words come from shared memory, where they could be anything, so they may wrap.
std::int64_t difference(std::int64_t end, std::int64_t start) noexcept {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(end) -
                                   static_cast<std::uint64_t>(start));
}

}  // namespace

evring_elapsed elapsed_between(const Fence& start, const Fence& end) {
  const shm::Reading from = time_of(start, "start");
  const shm::Reading to = time_of(end, "end");
  const std::int64_t raw = difference(to.time, from.time);
  if (from.clock == to.clock && from.clock != 0) {
    return {raw, 0};
  }
  if (from.error_ns == shm::kUnknownError || to.error_ns == shm::kUnknownError) {
    fail(Code::kUnavailable,
         "the records are on different clocks, and one's GPU was too busy to "
         "be calibrated; call evring_stream_prepare() while it is idle");
  }
  return {difference(raw, difference(from.offset, to.offset)),
          std::int64_t{from.error_ns} + to.error_ns};
}

}  // namespace evring::client
