// The table of waiters. It shows who waits for what, and gives the daemon their deadlines.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "shm/arena.hpp"

namespace evring::shm {

// A private copy of a Waiter's fields.
struct WaitEntry {
  std::uint32_t kind = kNoWaiter;
  std::uint32_t ring = 0;
  std::uint64_t base = 0;
  std::uint64_t position = 0;
  base::Instant since;
  base::Instant break_at = base::kNever;
  std::uint32_t flags = 0;
};

// Only the entry's lessee may call these. Posting wakes the daemon only if the wait's deadline is
// the arena's earliest.
void post_wait(const Arena& arena, Waiter& waiter, const WaitEntry& entry) noexcept;
void clear_wait(Waiter& waiter) noexcept;

// Nothing if the entry is empty, or is being rewritten: its lessee will announce the new deadline.
std::optional<WaitEntry> read_wait(const Waiter& waiter) noexcept;

// Why an event broke when a wait of `who` passed a break_after that it had set itself.
std::string overdue_reason(std::string_view who, std::uint64_t sequence, base::Nanos break_after);

// Lowers Header::next_break_at, and says whether it did.
bool announce_break_at(Header& header, base::Instant break_at) noexcept;

}  // namespace evring::shm
