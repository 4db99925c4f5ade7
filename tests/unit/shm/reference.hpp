// What a ring must appear to do, told without slots, signals or positions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <vector>

#include "shm/ring.hpp"

namespace evring::shm::reference {

struct Record {
  std::uint32_t client;
  Recorder recorder;
  bool is_written = false;    // Its work is done and its recorder has said so,
  bool is_completed = false;  // and in time.
};

// In the order in which an event goes through them.
enum class Stage : std::uint8_t { kLive, kBreakRequested, kBroken, kReported };

struct Event {
  std::uint64_t base;
  std::vector<Record> records{};  // Sequence k is at k - 1.
  std::uint64_t latest = 0;
  Stage stage = Stage::kLive;
  bool is_deserted = false;  // By a producer.
  bool failed_a_wait_ahead = false;

  [[nodiscard]] bool is_broken() const { return stage >= Stage::kBroken; }

  [[nodiscard]] Outcome outcome(std::uint64_t sequence) const {
    if (sequence <= records.size() && records[sequence - 1].is_completed) {
      return Outcome::kCompleted;
    }
    return stage == Stage::kReported ? Outcome::kFailed : Outcome::kPending;
  }

  [[nodiscard]] std::uint64_t unfinished(std::uint64_t last) const {
    return std::count_if(records.begin(), records.begin() + static_cast<std::ptrdiff_t>(last),
                         [](const Record& record) { return !record.is_completed; });
  }
  [[nodiscard]] std::uint64_t unfinished() const { return unfinished(records.size()); }

  [[nodiscard]] bool lost_a_record() const { return is_broken() && unfinished() != 0; }

  [[nodiscard]] bool must_wait(std::uint64_t sequence) const {
    return sequence > kSlots && !records[sequence - kSlots - 1].is_written;
  }

  [[nodiscard]] bool is_owed_by(std::uint32_t client) const {
    return std::ranges::any_of(records, [&](const Record& record) {
      return record.client == client && !record.is_completed;
    });
  }

  [[nodiscard]] Claim::Result next_claim(Recorder recorder, std::uint64_t expected) const {
    if (is_broken()) {
      return Claim::kBroken;
    }
    if (expected != 0 && expected != records.size() + 1) {
      return Claim::kUnexpected;
    }
    return recorder == Recorder::kHost && must_wait(records.size() + 1) ? Claim::kRingFull
                                                                        : Claim::kClaimed;
  }

  // It errs on the safe side: any unfinished record up to the last of a GPU's counts.
  [[nodiscard]] bool retires_its_ring() const {
    std::uint64_t last = records.size();
    while (last > 0 && records[last - 1].recorder != Recorder::kGpu) {
      --last;
    }
    return is_broken() && unfinished(last) != 0;
  }
};

struct Ring {
  std::vector<Event> events;  // The last is the current one.
  std::set<std::uint32_t> holders;

  [[nodiscard]] bool is_vacant() const {
    const Event& event = events.back();
    const bool is_over = event.stage == Stage::kLive
                             ? event.unfinished() == 0 && !event.is_deserted
                             : event.stage == Stage::kReported && !event.retires_its_ring();
    return holders.empty() && is_over;
  }

  // The first event from this one on that had a record or a wait ahead fail, if any.
  [[nodiscard]] const Event* next_loss(std::size_t event) const {
    const auto loss = std::find_if(
        events.begin() + static_cast<std::ptrdiff_t>(event), events.end(),
        [](const Event& each) { return each.failed_a_wait_ahead || each.lost_a_record(); });
    return loss != events.end() ? &*loss : nullptr;
  }
  [[nodiscard]] bool has_loss_since(std::size_t event) const { return next_loss(event) != nullptr; }

  // For the records up to `sequence`, or all if that is 0. A failed wait ahead is in no log, and
  // hides how the events since the last loss ended.
  [[nodiscard]] bool has_expired(std::size_t event, std::uint64_t sequence) const {
    const Event* loss = next_loss(event);
    return (loss != nullptr && !loss->lost_a_record()) ||
           events[event].unfinished(sequence != 0 ? sequence : events[event].records.size()) != 0;
  }
};

}  // namespace evring::shm::reference
