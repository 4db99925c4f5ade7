// The journal, from which traces are made: a circular log that every client writes and the daemon
// reads. A writer never waits. It overwrites what the reader has not got to, and the reader counts
// that.
#pragma once

#include <cstdint>
#include <vector>

#include "shm/arena.hpp"

namespace evring::shm {

// There is no step for a GPU that completes a record or passes a wait, as no host code runs then.
enum class JournalStep : std::uint32_t {
  kHostRecord = 1,    // Made and completed.
  kPromiseBegun = 2,  // Made.
  kPromiseKept = 3,   // Completed.
  kStreamRecord = 4,  // Made, on `stream`.
  kStreamWait = 5,    // Asked of `stream`, whether or not the record was still pending.
  kHostWaitBegun = 6,
  // Whatever the outcome, a timeout included. With no kHostWaitBegun before it, of the same thread
  // and record, the record had completed already.
  kHostWaitEnded = 7,
};

// The content of a LogEntry of the journal. Nothing in it is to be trusted, not even that `step` is
// known.
struct JournalEntry {
  std::int64_t time = 0;  // CLOCK_MONOTONIC, just before the step could show to another process.
  std::uint64_t base = 0;
  std::uint64_t position = 0;
  std::uint64_t stream = 0;  // The vendor's pointer; 0 for the host, and for a default stream.
  std::uint32_t ring = 0;
  JournalStep step{};
  std::uint32_t client = 0;
  std::uint32_t pid = 0;     // As in the client's Identity, which a later client may have by now.
  std::uint32_t thread = 0;  // In the client's own PID namespace.
  std::uint32_t is_unfinished = 0;  // 1 if the record was pending at that time.
};

inline bool is_journal_on(const Arena& arena) noexcept {
  return arena.header().is_journal_on.load(std::memory_order_relaxed) != 0;
}

void write_journal(const Arena& arena, const JournalEntry& entry) noexcept;

// A daemon that adopts an arena calls this too, since the last one may have died during a trace.
void switch_journal_off(const Arena& arena) noexcept;

// The journal is on while its one reader exists.
class JournalReader {
 public:
  explicit JournalReader(const Arena& arena);
  JournalReader(const JournalReader&) = delete;
  JournalReader& operator=(const JournalReader&) = delete;
  ~JournalReader() { switch_journal_off(arena_); }

  // Appends up to `limit` new entries in the order of their tickets, and returns how many were
  // lost. One that is still being written gets until the next call.
  std::uint64_t read(std::vector<JournalEntry>& entries, std::uint32_t limit);

 private:
  const Arena& arena_;
  std::uint64_t next_ = 0;
  std::uint64_t drawn_before_ = 0;  // Header::journal_next at the last call.
};

}  // namespace evring::shm
