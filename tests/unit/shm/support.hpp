#pragma once

#include <cstdint>
#include <optional>

#include "base/error.hpp"
#include "shm/arena.hpp"
#include "shm/breaking.hpp"
#include "shm/losses.hpp"
#include "shm/tenancy.hpp"

namespace evring::shm {

inline constexpr Capacity kSmall{.events = kBlockSize, .clients = 256};

base::Code code_of(const auto& work) {
  try {
    work();
    return base::Code::kOk;
  } catch (const base::Error& error) {
    return error.code();
  }
}

// These take the steps around shm/ that the library and the daemon take.

inline std::optional<std::uint64_t> create_event(const RingRef& ring, std::uint32_t client,
                                                 const NewEvent& event = {}) {
  ring.holders().add(client);
  const std::uint64_t base = try_create(ring, client, event);
  if (base == 0) {
    ring.holders().remove(client);
    return std::nullopt;
  }
  return base;
}

inline bool open_event(const RingRef& ring, std::uint32_t client, std::uint64_t base) {
  ring.holders().add(client);
  const bool is_live = secure(*ring) == base;
  if (!is_live) {
    ring.holders().remove(client);
  }
  return is_live;
}

inline void mark_event(const RingRef& ring, std::uint64_t base) {
  mark_broken(*ring, base);
  if (is_unlogged_loss(*ring, base)) {
    log_loss(ring, base, ring.arena().header().losses_next++);
  }
}

inline void break_event(const RingRef& ring, std::uint64_t base) {
  request_break_as_daemon(ring, {});
  mark_event(ring, base);
  release_waiters(ring);
}

}  // namespace evring::shm
