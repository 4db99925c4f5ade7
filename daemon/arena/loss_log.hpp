#pragma once

#include <cstdint>
#include <optional>

#include "daemon/arena/leases.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {

// The daemon's side of an arena's log of losses (shm/losses.hpp), where a loss is an event that
// broke with a record unfinished. It numbers the entries, and charges the log's pages to the memory
// budget as the log first fills.
class LossLog {
 public:
  LossLog(const shm::Arena& arena, const ArenaUsage& usage, Leases& leases) noexcept
      : arena_(arena), leases_(leases), next_ticket_(usage.losses) {}

  // Call after marking the event as broken and before releasing its waiters. A second call for the
  // same event does nothing.
  void note_if_lost(const shm::RingRef& ring, std::uint64_t base);

  // Call for each ring of an adopted arena, to learn of the losses before the restart.
  void recover(const shm::Ring& ring) noexcept;

  // As shm::require_finished(), but it reads no page that has not been charged to the budget.
  void require_finished(const shm::RingRef& ring, std::uint64_t base, std::uint64_t sequence) const;

  // Whether the arena has had a loss that it could not log: those made by evringd 0.1 have no log.
  [[nodiscard]] bool has_unlogged_loss() const noexcept {
    return has_loss_ && arena_.geometry().losses.count == 0;
  }

 private:
  // The number of the next entry. Nothing if there is no log, or no memory for the entry. The event
  // must break all the same.
  std::optional<std::uint64_t> draw_ticket() noexcept;

  const shm::Arena& arena_;
  Leases& leases_;
  std::uint64_t next_ticket_;
  bool has_loss_ = false;
};

}  // namespace evring::daemon
