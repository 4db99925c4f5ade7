#include "shm/journal.hpp"

#include <algorithm>
#include <utility>

#include "shm/log_entry.hpp"

namespace evring::shm {

void write_journal(const Arena& arena, const JournalEntry& entry) noexcept {
  const std::uint64_t ticket = arena.header().journal_next.fetch_add(1);
  write_log_entry(arena.journal_entry(ticket), ticket, entry);
}

void switch_journal_off(const Arena& arena) noexcept {
  if (arena.header().is_journal_on.exchange(0) != 0) {
    arena.discard_journal();
  }
}

JournalReader::JournalReader(const Arena& arena) : arena_(arena) {
  arena.reserve_journal();
  next_ = drawn_before_ = arena.header().journal_next.load();
  arena.header().is_journal_on.store(1);
}

std::uint64_t JournalReader::read(std::vector<JournalEntry>& entries, std::uint32_t limit) {
  const std::uint64_t drawn = arena_.header().journal_next.load();
  const std::uint64_t overdue = std::exchange(drawn_before_, drawn);
  const std::uint64_t unread = drawn - std::min(next_, drawn);
  const std::uint64_t kept = std::min<std::uint64_t>(unread, arena_.geometry().journal.count);
  std::uint64_t lost = unread - kept;
  for (next_ = drawn - kept; next_ != drawn && limit != 0; ++next_, --limit) {
    if (const auto entry = read_log_entry<JournalEntry>(arena_.journal_entry(next_), next_)) {
      entries.push_back(*entry);
    } else if (next_ < overdue) {
      ++lost;
    } else {
      break;
    }
  }
  return lost;
}

}  // namespace evring::shm
