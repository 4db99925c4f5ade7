#include "daemon/inspect/trace_source.hpp"

#include "shm/ring.hpp"
#include "shm/tenancy.hpp"

namespace evring::daemon {
namespace {

using shm::JournalStep;

constexpr std::size_t kMaxFollowed = 16'384;

// Leaves out what it cannot be sure of, since the ring may be reused at any moment.
void read_notes(const shm::RingRef& ring, std::uint64_t base, TraceBatch::Event& event) {
  TraceBatch::Event read{event.id};
  if (const shm::Notes* notes = shm::notes_with(ring, shm::kHasName)) {
    read.name = shm::load_text(notes->name.words);  // A broken event's too.
  }
  read.label = shm::labels_of(ring).label;
  if (ring->phase.load() != shm::kIntact) {
    read.failure = shm::report_of(ring);
  }
  if (shm::base_of(*ring) == base) {
    event = std::move(read);
  }
}

}  // namespace

void TraceSource::drain(TraceBatch& batch) {
  // Also done before reading the journal, which could otherwise fill every batch.
  look_at_records(batch);
  std::vector<shm::JournalEntry> entries;
  batch.dropped += reader_.read(entries, static_cast<std::uint32_t>(batch.room()));
  for (const shm::JournalEntry& entry : entries) {
    if (is_plausible(entry)) {
      batch.steps.push_back(
          {entry, event_index(entry.ring, entry.base, batch), process_index(entry, batch)});
      follow_up(entry, batch);
    } else {
      ++batch.dropped;
    }
  }
  look_at_records(batch);
}

void TraceSource::forget_batch() {
  events_.clear();
  processes_.clear();
}

bool TraceSource::is_plausible(const shm::JournalEntry& entry) const noexcept {
  return entry.step >= JournalStep::kHostRecord && entry.step <= JournalStep::kHostWaitEnded &&
         entry.ring < arena_.leases.rings() && entry.position > entry.base && entry.time > 0 &&
         entry.time < INT64_MAX;
}

void TraceSource::follow_up(const shm::JournalEntry& entry, TraceBatch& batch) {
  const bool is_pending = entry.is_unfinished != 0;
  bool needs_completion = false;
  switch (entry.step) {
    case JournalStep::kStreamRecord:
      needs_completion = true;
      break;
    case JournalStep::kStreamWait:
      needs_completion = is_pending;
      break;
    case JournalStep::kPromiseBegun:
      break;
    case JournalStep::kHostWaitEnded:
      if (is_pending) {
        return;
      }
      break;
    default:
      return;
  }
  if (followed_.size() < kMaxFollowed) {
    followed_[{entry.ring, entry.base, entry.position}] |= needs_completion;
  } else {
    ++batch.dropped;
  }
}

void TraceSource::look_at_records(TraceBatch& batch) {
  for (auto next = followed_.begin(); next != followed_.end() && batch.room() != 0;) {
    const auto [record, needs_completion] = *next;
    const shm::RingRef ring = arena_.ring(record.ring);
    // The signal alone tells whether the record is over: a break raises it too, and the ring's next
    // event never lowers it.
    if (ring->signals[shm::slot_of(record.position)].load() < record.position) {
      ++next;
      continue;
    }
    next = followed_.erase(next);
    const bool has_failed = shm::has_failed_without_hold(*ring, record.base, record.position);
    if (has_failed || needs_completion) {
      const std::uint32_t event = event_index(record.ring, record.base, batch);
      if (has_failed && !batch.events[event].failure) {
        read_notes(ring, record.base, batch.events[event]);
      }
      batch.steps.push_back(
          {{.time = base::to_ns(base::Clock::now()),
            .base = record.base,
            .position = record.position,
            .step = has_failed ? TraceBatch::kSeenFailed : TraceBatch::kSeenCompleted},
           event,
           0});
    }
  }
}

std::uint32_t TraceSource::event_index(std::uint32_t ring, std::uint64_t base, TraceBatch& batch) {
  const auto [found, is_new] = events_.try_emplace({ring, base}, batch.events.size());
  if (is_new) {
    batch.events.push_back({base::concat(shm::to_text(memory_->id()), "-", ring, "-", base)});
    read_notes(arena_.ring(ring), base, batch.events.back());
  }
  return found->second;
}

std::uint32_t TraceSource::process_index(const shm::JournalEntry& entry, TraceBatch& batch) {
  const auto [found, is_new] =
      processes_.try_emplace({entry.client, entry.pid}, batch.processes.size());
  if (is_new) {
    const auto pid = static_cast<std::int32_t>(entry.pid);
    shm::ProcessInfo info{pid, entry.client == shm::kNoClient ? "evringd" : "", ""};
    // A dead client's identity stays in its slot until another takes that.
    if (entry.client < arena_.clients.end()) {
      const shm::ProcessInfo occupant = shm::load(memory_->client(entry.client).identity);
      info = occupant.pid == pid ? occupant : info;
    }
    batch.processes.push_back(
        {base::concat(shm::to_text(memory_->id()), "-", entry.client, "-", entry.pid), info});
  }
  return found->second;
}

}  // namespace evring::daemon
