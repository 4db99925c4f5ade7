// The oracle: what every process really did, kept in memory that evring knows nothing of.
//
// A worker writes here before it does anything that could make it guilty, and again once it is in
// the clear. The supervisor writes here before it kills. So whatever evring reports can be checked.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <evring/evring.hpp>
#include <string>

namespace evring::chaos {

// Each event goes round its ring three times before it is replaced.
inline constexpr std::uint64_t kRecordsPerEvent = 100;

using EventId = std::uint32_t;  // From 1.
using LifeId = std::uint32_t;

// What kind of event each is follows from its id.
constexpr bool is_named(EventId id) { return id % 3 == 0; }
constexpr bool has_producer(EventId id) { return id % 5 == 0; }
constexpr bool is_grouped(EventId id) { return id / 4 % 2 == 1; }
constexpr bool break_together(EventId a, EventId b) {
  return a == b || (is_grouped(a) && a / 4 == b / 4);
}

struct EventFacts {
  Handle handle;
  std::atomic<bool> exported;
  std::atomic<bool> aborted;        // Set on every event that breaks together with the aborted one.
  std::atomic<LifeId> closer;       // Its producer, once that has begun to close it.
  std::atomic<std::uint64_t> made;  // A record that is known to have been made.
  std::array<std::atomic<std::uint32_t>, kRecordsPerEvent + 1> payloads;
  std::array<std::atomic<std::uint8_t>, kRecordsPerEvent + 1> outcomes_seen;
};

// One worker process, from its fork to its kill.
struct Life {
  std::atomic<pid_t> pid;
  std::atomic<bool> killed;
  std::atomic<bool> has_aborted;
  std::atomic<EventId> recording;
  std::atomic<EventId> producing;
  std::atomic<std::uint64_t> progress;
};

enum class Violation : std::uint8_t { kHang, kFalseSuccess, kFalseFailure, kLeak };

class World {
 public:
  static constexpr LifeId kMaxLives = 1U << 20;
  static constexpr EventId kMaxEvents = 1U << 22;

  // Zeroed, sparse, and shared with every process that is forked later.
  static World& create();

  Life& life(LifeId id) { return lives_.at(id); }
  EventFacts& event(EventId id) { return events_.at(id); }

  void write_payload(EventId id, std::uint64_t sequence);

  // Each of these judges something that evring has said.
  void saw_completed(EventId id, std::uint64_t sequence);
  void saw_failed(EventId id, std::uint64_t sequence, const Broken& broken);
  void saw_broken(EventId id, const Broken& broken);
  void saw_finished(EventId id);

  // Prints and counts it.
  void report(Violation violation, const std::string& what);
  [[nodiscard]] std::uint32_t count(Violation violation) const;
  [[nodiscard]] bool has_violations() const;

  // The events that are being worked on.
  std::array<std::atomic<EventId>, 3> lanes;
  std::atomic<EventId> last_event;
  std::atomic<std::uint64_t> completions_checked;
  std::atomic<std::uint64_t> failures_checked;

 private:
  void note_outcome(EventId id, std::uint64_t sequence, bool completed);
  bool is_justified(EventId id, const Broken& broken);

  std::array<std::atomic<std::uint32_t>, 4> violations_;
  std::array<Life, kMaxLives> lives_;
  std::array<EventFacts, kMaxEvents> events_;
};

}  // namespace evring::chaos
