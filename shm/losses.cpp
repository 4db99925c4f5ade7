#include "shm/losses.hpp"

#include <algorithm>

#include "shm/breaking.hpp"
#include "shm/log_entry.hpp"
#include "shm/ring.hpp"
#include "shm/tenancy.hpp"

namespace evring::shm {
namespace {

// The content of a LogEntry of the log of losses.
struct Loss {
  std::uint32_t ring;
  std::uint32_t cause;  // A base::Code.
  std::uint64_t base;
  std::uint64_t first_failed;  // The sequence of the first record that did not complete.
  std::uint64_t earlier_base;  // Ring::lost_base before this loss,
  std::uint64_t earlier_loss;  // and Ring::last_loss.
  std::int32_t culprit_pid;
  std::array<std::uint32_t, 3> reserved;
};

// The position of a marked event's first record that did not complete, or the one after its last.
std::uint64_t first_unfinished(Ring& ring, std::uint64_t base) noexcept {
  const std::uint64_t last = last_claimed(ring);
  std::uint64_t first = last + 1;
  for (std::uint64_t n = last; n > base && last - n < kSlots; --n) {
    if (const std::uint64_t done = std::max(base, settle(ring, slot_of(n))); done < n) {
      first = std::min(first, n - (n - done - 1) / kSlots * kSlots);
    }
  }
  return first;
}

// The entry that covers `base`, which is at most a Ring::lost_base that the caller has read.
std::optional<Loss> find_loss(const RingRef& ring, std::uint64_t base,
                              std::uint32_t readable_entries) noexcept {
  const Arena& arena = ring.arena();
  const std::uint32_t entries = arena.geometry().losses.count;
  std::uint64_t link = ring->last_loss.load();
  // A chain has no more links than the log has entries, unless a client has forged a loop.
  for (std::uint32_t seen = 0; seen < entries && link != 0; ++seen) {
    const std::uint64_t ticket = link - 1;
    if (ticket % entries >= readable_entries) {
      break;
    }
    const auto loss = read_log_entry<Loss>(arena.loss_entry(ticket), ticket);
    if (!loss || loss->ring != ring.index() || base > loss->base) {
      break;
    }
    if (base > loss->earlier_base) {
      return loss;
    }
    link = loss->earlier_loss;
  }
  return std::nullopt;
}

}  // namespace

bool is_unlogged_loss(const Ring& ring, std::uint64_t base) noexcept {
  return ring.lost_base.load() < base && count_unfinished(ring, base, last_claimed(ring)) != 0;
}

void log_loss(const RingRef& ring, std::uint64_t base, std::optional<std::uint64_t> ticket) {
  if (ticket) {
    const Report report = report_of(ring);
    write_log_entry(ring.arena().loss_entry(*ticket), *ticket,
                    Loss{.ring = ring.index(),
                         .cause = static_cast<std::uint32_t>(report.cause),
                         .base = base,
                         .first_failed = first_unfinished(*ring, base) - base,
                         .earlier_base = ring->lost_base.load(),
                         .earlier_loss = ring->last_loss.load(),
                         .culprit_pid = report.culprit.pid,
                         .reserved = {}});
    ring->last_loss.store(*ticket + 1);
  }
  // Last, so that whoever sees it finds the entry. If the daemon dies before this, the next one
  // writes a second entry that says the same.
  raise_to(ring->lost_base, base);
}

bool require_finished(const RingRef& ring, std::uint64_t handle_base, std::uint64_t sequence,
                      std::uint32_t readable_entries) {
  using base::Code;
  if (handle_base > base_of(*ring)) {
    base::fail(Code::kInvalidHandle, "the handle names an event that has never existed");
  }
  if (handle_base > ring->lost_base.load()) {
    return true;
  }
  const std::optional<Loss> loss = find_loss(ring, handle_base, readable_entries);
  if (!loss) {
    base::fail(Code::kExpired,
               "the event is gone, and whether its records completed is no longer known");
  }
  if (loss->base == handle_base && (sequence == 0 || sequence >= loss->first_failed)) {
    base::fail(Code::kExpired, "the event broke with ", base::name_of(as_cause(loss->cause)),
               " and is gone: its record ", loss->first_failed, " never completed",
               loss->culprit_pid != 0 ? base::concat("; culprit: pid ", loss->culprit_pid) : "");
  }
  return loss->base != handle_base;
}

}  // namespace evring::shm
