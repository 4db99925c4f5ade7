#include "daemon/arena/loss_log.hpp"

#include "shm/losses.hpp"

namespace evring::daemon {

void LossLog::note_if_lost(const shm::RingRef& ring, std::uint64_t base) {
  if (shm::is_unlogged_loss(*ring, base)) {
    has_loss_ = true;
    shm::log_loss(ring, base, draw_ticket());
  }
}

void LossLog::recover(const shm::Ring& ring) noexcept {
  has_loss_ = has_loss_ || ring.lost_base.load() != 0;
}

void LossLog::require_finished(const shm::RingRef& ring, std::uint64_t base,
                               std::uint64_t sequence) const {
  shm::require_finished(ring, base, sequence, leases_.loss_entries());
}

std::optional<std::uint64_t> LossLog::draw_ticket() noexcept {
  const std::uint32_t entries = arena_.geometry().losses.count;
  if (entries == 0 || (next_ticket_ % entries >= leases_.loss_entries() && !leases_.add_losses())) {
    return std::nullopt;
  }
  // Before the entry is written, so that the next daemon never draws this ticket again.
  arena_.header().losses_next.store(next_ticket_ + 1);
  return next_ticket_++;
}

}  // namespace evring::daemon
