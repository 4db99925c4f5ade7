#pragma once

#include <cstdint>
#include <optional>

#include "daemon/arena/leases.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {

// The daemon's side of an arena's log of losses (shm/losses.hpp): it draws the tickets, and pays
// for the log's pages as it first fills.
class LossLog {
 public:
  LossLog(const shm::Arena& arena, const ArenaUsage& usage, Leases& leases) noexcept
      : arena_(arena), leases_(leases), next_ticket_(usage.losses) {}

  // For an event that has been marked and not yet released. It may be repeated.
  void note_if_lost(const shm::RingRef& ring, std::uint64_t base);

  // For a ring of an adopted arena.
  void recover(const shm::Ring& ring) noexcept;

  // As shm::require_finished(), but it reads no page that has not been paid for.
  void require_finished(const shm::RingRef& ring, std::uint64_t base, std::uint64_t sequence) const;

  // Whether the arena has had a loss and has no log, as one made by evringd 0.1.
  [[nodiscard]] bool is_missed() const noexcept {
    return has_loss_ && arena_.geometry().losses.count == 0;
  }

 private:
  // Nothing if there is no log, or no memory for the entry. The event must break all the same.
  std::optional<std::uint64_t> draw_ticket() noexcept;

  const shm::Arena& arena_;
  Leases& leases_;
  std::uint64_t next_ticket_;
  bool has_loss_ = false;
};

}  // namespace evring::daemon
