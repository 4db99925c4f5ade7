#include "shm/waiter.hpp"

#include "base/futex.hpp"
#include "base/text.hpp"

namespace evring::shm {

void post_wait(const Arena& arena, Waiter& waiter, const WaitEntry& entry) noexcept {
  // Releases: whoever reads one of the new fields also sees that the version has moved.
  const std::uint32_t odd = waiter.version.load(std::memory_order_relaxed) | 1;
  waiter.version.store(odd, std::memory_order_relaxed);
  waiter.ring.store(entry.ring, std::memory_order_release);
  waiter.base.store(entry.base, std::memory_order_release);
  waiter.position.store(entry.position, std::memory_order_release);
  waiter.since.store(base::to_ns(entry.since), std::memory_order_release);
  waiter.break_at.store(base::to_ns(entry.break_at), std::memory_order_release);
  waiter.flags.store(entry.flags, std::memory_order_release);
  waiter.kind.store(entry.kind, std::memory_order_release);
  if (entry.break_at == base::kNever) {
    waiter.version.store(odd + 1, std::memory_order_release);
    return;
  }
  // The daemon clears next_break_at and then reads the entries, so one of us sees the other.
  waiter.version.store(odd + 1);
  if (announce_break_at(arena.header(), entry.break_at)) {
    base::futex_ring(arena.header().doorbell);
  }
}

void clear_wait(Waiter& waiter) noexcept {
  waiter.kind.store(kNoWaiter, std::memory_order_release);
}

std::optional<WaitEntry> read_wait(const Waiter& waiter) noexcept {
  const std::uint32_t version = waiter.version.load();
  const WaitEntry entry{waiter.kind.load(),
                        waiter.ring.load(),
                        waiter.base.load(),
                        waiter.position.load(),
                        base::from_ns(waiter.since.load()),
                        base::from_ns(waiter.break_at.load()),
                        waiter.flags.load()};
  if (entry.kind == kNoWaiter || version % 2 != 0 || waiter.version.load() != version) {
    return std::nullopt;
  }
  return entry;
}

std::string overdue_reason(std::string_view who, std::uint64_t sequence, base::Nanos break_after) {
  return base::concat(who, " waited for record ", sequence, " for longer than its break_after of ",
                      base::seconds_text(break_after));
}

bool announce_break_at(Header& header, base::Instant break_at) noexcept {
  const std::int64_t mine = base::to_ns(break_at);
  std::int64_t earliest = header.next_break_at.load();
  while (break_at != base::kNever && (earliest == 0 || mine < earliest)) {
    if (header.next_break_at.compare_exchange_weak(earliest, mine)) {
      return true;
    }
  }
  return false;
}

}  // namespace evring::shm
