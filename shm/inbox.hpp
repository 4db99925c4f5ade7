// Telling a client which of the many rings that it watches has changed, without waking any other.
#pragma once

#include <cstdint>

#include "base/futex.hpp"
#include "shm/arena.hpp"

namespace evring::shm {

// The bit of Ring::watchers for a client, or for the daemon if that is kNoClient.
constexpr std::uint64_t watcher_bit(std::uint32_t client) noexcept {
  return std::uint64_t{1} << (client == kNoClient ? 63 : client % 63);
}

inline void post(Inbox& inbox, std::uint32_t ring) noexcept {
  const std::uint32_t ticket = inbox.next.fetch_add(1);
  inbox.entries[ticket % inbox.entries.size()].store(std::uint64_t{~ticket} << 32 | ring);
  base::futex_ring(inbox.bell);
}

// Calls `visit(ring)` for each entry from `ticket` on, and advances that. Returns false if one has
// been overwritten or is not there yet. The reader must then look at all of its rings.
bool read_inbox(const Inbox& inbox, std::uint32_t& ticket, const auto& visit) {
  for (const std::uint32_t end = inbox.next.load(); ticket != end; ++ticket) {
    const std::uint64_t entry = inbox.entries[ticket % inbox.entries.size()].load();
    if (entry >> 32 != ~ticket) {
      return false;
    }
    visit(static_cast<std::uint32_t>(entry));
  }
  return true;
}

}  // namespace evring::shm
