#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "daemon/arena/hosted_arena.hpp"
#include "daemon/inspect/trace_batch.hpp"

namespace evring::daemon {

// Turns one arena's journal, which is on while this exists, into steps of a trace. It pins no ring,
// so that tracing does not change when one is reused.
class TraceSource {
 public:
  explicit TraceSource(const HostedArena& arena)
      : arena_(arena), memory_(arena.memory), reader_(*memory_) {}

  // Adds what is new. If that leaves the batch with no room, there may be more.
  void drain(TraceBatch& batch);

  // Call once the batch has been sent.
  void forget_batch();

 private:
  // A record whose end the trace has yet to show.
  struct Record {
    std::uint32_t ring;
    std::uint64_t base;
    std::uint64_t position;

    friend auto operator<=>(const Record&, const Record&) = default;
  };

  [[nodiscard]] bool is_plausible(const shm::JournalEntry& entry) const noexcept;
  void follow_up(const shm::JournalEntry& entry, TraceBatch& batch);
  void look_at_records(TraceBatch& batch);
  std::uint32_t event_index(std::uint32_t ring, std::uint64_t base, TraceBatch& batch);
  std::uint32_t process_index(const shm::JournalEntry& entry, TraceBatch& batch);

  const HostedArena& arena_;
  std::shared_ptr<const shm::Arena> memory_;  // The reader needs it even after a drop of the arena.
  shm::JournalReader reader_;
  // Records that may fail, and whether their completion needs a step too.
  std::map<Record, bool> followed_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> events_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> processes_;
};

}  // namespace evring::daemon
