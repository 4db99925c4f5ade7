// One round of the chain test, drawn at random: who dies when, and how each process is written.
//
// Four processes, the stages, pass payloads along on GPU streams. In each step a stage waits for
// the stage before it, checks that stage's payload, fills its own and records. The first stage has
// no input and the last no output. A lane is one stream in each stage, with its own events.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace evring::chaos::chain {

using Step = std::uint64_t;  // From 1. It is the sequence of the step's record, and its payload.

inline constexpr std::size_t kStages = 4;
inline constexpr std::size_t kSource = 0;
inline constexpr std::size_t kSink = kStages - 1;
inline constexpr std::size_t kMaxLanes = 16;
// No stage gets this far: it has been killed, told of a failure, or has done its last step.
inline constexpr Step kMaxSteps = 128;
// How far the source's host may be ahead of the slowest stage, and so the most that it may lag.
inline constexpr Step kWindow = 4;

enum class WaitStyle : std::uint8_t {
  kPlain,     // For the step's record, once a message has said that it has been made.
  kLatest,    // Likewise, but for the event's latest record.
  kBlocking,  // For the step's record with no message, so the call blocks until it has been made.
  kAhead,     // For a record that is yet to be made.
};

// What a stage does about failed waits. Only the sink ever looks at a fence.
enum class Care : std::uint8_t { kDropsFences, kHoldsFences, kSaysChecked };

enum class Synchronize : std::uint8_t { kOnlyWhenStarved, kStreamEachStep, kContextEachStep };

struct Habits {
  WaitStyle wait = WaitStyle::kPlain;
  Care care = Care::kDropsFences;
  Synchronize synchronize = Synchronize::kOnlyWhenStarved;
  bool batches = false;
  Step lead = 0;  // How far ahead it waits.
  // Waits further and further ahead once the kill is on its way, so that calls race the break.
  bool is_restless = false;
  // Is slow to drop its fences once the kill is on its way, so that a wait fails while it is held.
  bool lingers = false;
};

enum class Restart : std::uint8_t { kNever, kBeforeTheKill, kAfterTheKill };

struct Plan {
  static Plan draw(std::uint64_t seed, std::uint32_t round);

  [[nodiscard]] std::string describe() const;

  std::uint32_t round = 0;
  std::array<Habits, kStages> stages;
  std::size_t lanes = 1;
  // How many of the source's records are pending at any time.
  Step lag = 0;

  std::size_t victim = 0;
  Step fatal_step = 1;
  // From the start of the fatal step's calls to the kill.
  std::chrono::nanoseconds fuse{};
  // Of the victim and the stages before it. The others go on until they learn of the failure.
  Step last_step = 1;
  // How long the victim waits before its fatal step, while the others run into their waits.
  std::chrono::nanoseconds rest{};

  // A stage after the victim that is stopped across the kill.
  std::optional<std::size_t> stopped;
  std::chrono::nanoseconds stop_time{};

  Restart restart = Restart::kNever;
  std::chrono::nanoseconds restart_delay{};
  std::chrono::nanoseconds downtime{};
};

// "A" to "D"
std::string name_of(std::size_t stage);

}  // namespace evring::chaos::chain
