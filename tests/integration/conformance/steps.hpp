// Steps and observations that many tests share.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <evring/evring.hpp>
#include <functional>
#include <string>

#include "tests/support/board.hpp"
#include "tests/support/child.hpp"
#include "tests/support/stream.hpp"

namespace evring::test {

inline constexpr std::uint64_t kRingSlots = 32;

// How long something that must not happen is given to happen. Load cannot fail such a check.
inline constexpr std::chrono::milliseconds kMoment{30};

// The same, for what the library's probe of a GPU context might do.
inline constexpr std::chrono::milliseconds kSeveralProbes{350};

// "none", or the error's name: "Timeout", "ProducerLost".
std::string error_of(const std::function<void()>& call);

// "completed", "pending" or the error's name, after waiting up to `timeout`.
std::string outcome(const Fence& fence, Duration timeout = kPatience);
std::string outcome_now(const Fence& fence);
bool stays_pending(const Fence& fence);
bool stays_blocked(const TestStream& stream);

Event receive_event(const Channel& from, const OpenOptions& options = {});
void relay_handle(const Channel& from, const Channel& to);

// Enqueues: wait for the board's gate, fill the payload with 1, record.
Fence record_behind_gate(TestStream& stream, Event& event, Board& board);

// Passes a fresh payload from one stream to another of this process, and expects the second to
// wait for it.
void expect_hand_over(TestStream& from, TestStream& to, Event& event, Board& board);

}  // namespace evring::test
