// The client that stays attached through a soak, and does what a server would.
#pragma once

#include <cstdint>

#include "tests/support/channel.hpp"

namespace evring::soak {

inline constexpr std::uint32_t kEventsPerRound = 1000;
inline constexpr std::uint32_t kAbortsPerRound = 100;

// In each round it is notified, works, and answers. Then it gets the handle of a victim's event,
// answers once it waits for that, and sends the time at which it was told of the victim's death.
// Throws at the first refusal or wrong answer.
[[noreturn]] void run_resident(const test::Channel& supervisor, std::uint64_t seed);

// Sends the handle of an event with a record pending, and waits to be killed.
[[noreturn]] void run_victim(const test::Channel& supervisor, bool is_on_gpu);

}  // namespace evring::soak
