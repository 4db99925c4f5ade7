#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/clock.hpp"
#include "shm/arena.hpp"

namespace evring::daemon {

// Hands out an arena's client slots, and tells which clients are alive (shm::Client::life). An
// admitted client gets a ticket: a number that reserves its slot until the client replaces it with
// the id of its own thread.
class ClientTable {
 public:
  struct Admission {
    std::uint32_t client;
    std::uint32_t ticket;
  };

  ClientTable(const shm::Arena& arena, base::Instant now);

  // Throws kQuotaExceeded if no slot is free.
  Admission admit(base::Instant now, std::uint32_t limit);

  // Frees the slots whose tickets have not been used in time.
  void expire_tickets(base::Instant now);
  [[nodiscard]] bool has_tickets() const noexcept { return !tickets_.empty(); }

  [[nodiscard]] bool is_alive(std::uint32_t client) const noexcept;
  [[nodiscard]] std::vector<std::uint32_t> dead() const;
  void vacate(std::uint32_t client) noexcept;

  [[nodiscard]] std::uint32_t occupied() const noexcept;

  // No slot from this one on has been used.
  [[nodiscard]] std::uint32_t end() const noexcept { return end_; }

 private:
  struct Ticket {
    std::uint32_t value;
    base::Instant expires;
  };

  const shm::Arena& arena_;
  std::uint32_t end_ = 0;
  std::uint32_t tickets_issued_;
  std::map<std::uint32_t, Ticket> tickets_;
};

}  // namespace evring::daemon
