#include "client/event/break_after.hpp"

namespace evring::client {

std::optional<Deadlines::Posting> post_deadline(const Fence& fence, const WaitOptions& options,
                                                std::uint32_t kind, base::Instant since) {
  const std::optional<Record> record = fence.event->locate(fence.sequence);
  if (!record || !may_have_deadline(options) || record->outcome() != shm::Outcome::kPending) {
    return std::nullopt;
  }
  const std::uint64_t last_made = fence.event->last_made();
  if (fence.sequence <= last_made && !has_explicit_deadline(options)) {
    return std::nullopt;
  }
  if (kind == shm::kStreamWaiter && options.ahead && fence.sequence > last_made + shm::kMaxAhead) {
    base::fail(base::Code::kInvalidArgument, "record ", fence.sequence, " is more than ",
               shm::kMaxAhead, " ahead of the latest, ", last_made);
  }
  Hold& hold = fence.event->require_live();
  return hold.session->deadlines.post(
      hold, {.kind = kind,
             .ring = hold.ring.index(),
             .base = hold.base,
             .position = record->position,
             .since = since,
             .break_at = base::later(since, options.break_after.value_or(kDefaultBreakAfter)),
             .flags = options.break_after ? 0 : shm::kOnlyIfDeserted});
}

}  // namespace evring::client
