#include "daemon/arena/client_table.hpp"

#include <linux/futex.h>

#include "shm/notes.hpp"

namespace evring::daemon {
namespace {

constexpr auto kTicketLifetime = std::chrono::seconds(5);

constexpr bool is_ticket(std::uint32_t life) noexcept { return life / shm::kFirstTicket == 1; }

}  // namespace

// Tickets start from the clock so that they differ from those of the last daemon.
ClientTable::ClientTable(const shm::Arena& arena, base::Instant now)
    : arena_(arena), tickets_issued_(static_cast<std::uint32_t>(base::to_ns(now) / 1000)) {
  for (std::uint32_t client = 0; client < arena.geometry().clients.count; ++client) {
    const std::uint32_t life = arena.client(client).life.load();
    if (life != 0) {
      end_ = client + 1;
    }
    if (is_ticket(life)) {
      tickets_[client] = {life, now + kTicketLifetime};
    }
  }
}

ClientTable::Admission ClientTable::admit(base::Instant now, std::uint32_t limit) {
  limit = std::min(limit, arena_.geometry().clients.count);
  const std::uint32_t ticket = shm::kFirstTicket + tickets_issued_++ % shm::kFirstTicket;
  for (std::uint32_t client = 0; client < limit; ++client) {
    shm::Client& slot = arena_.client(client);
    if (slot.life.load() == 0) {
      shm::store(slot.identity, {});
      slot.exited_cleanly.store(0);
      slot.pid_namespace.store(0);
      slot.unshown_waits.store(0);
      slot.regions.store(0);
      for (shm::Word64& gate : slot.gates) {
        gate.store(0);
      }
      slot.attached_at.store(base::to_ns(now));
      slot.life.store(ticket);
      tickets_[client] = {ticket, now + kTicketLifetime};
      end_ = std::max(end_, client + 1);
      return {client, ticket};
    }
  }
  base::fail(base::Code::kQuotaExceeded, "the domain has its limit of ", limit,
             " clients (limits.clients_per_domain)");
}

void ClientTable::expire_tickets(base::Instant now) {
  std::erase_if(tickets_, [&](const auto& entry) {
    auto [unused, expires] = entry.second;
    if (now >= expires) {
      arena_.client(entry.first).life.compare_exchange_strong(unused, 0);
    }
    return now >= expires;
  });
}

bool ClientTable::is_alive(std::uint32_t client) const noexcept {
  return client < end_ &&
         (arena_.client(client).life.load() & (FUTEX_WAITERS | FUTEX_OWNER_DIED)) == FUTEX_WAITERS;
}

std::vector<std::uint32_t> ClientTable::dead() const {
  std::vector<std::uint32_t> dead;
  for (std::uint32_t client = 0; client < end_; ++client) {
    if ((arena_.client(client).life.load() & FUTEX_OWNER_DIED) != 0) {
      dead.push_back(client);
    }
  }
  return dead;
}

void ClientTable::vacate(std::uint32_t client) noexcept { arena_.client(client).life.store(0); }

std::uint32_t ClientTable::occupied() const noexcept {
  std::uint32_t count = 0;
  for (std::uint32_t client = 0; client < end_; ++client) {
    count += arena_.client(client).life.load() != 0 ? 1 : 0;
  }
  return count;
}

}  // namespace evring::daemon
