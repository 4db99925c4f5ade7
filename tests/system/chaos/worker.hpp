#pragma once

#include <cstdint>

#include "tests/system/chaos/world.hpp"

namespace evring::chaos {

enum class Role : std::uint8_t { kRecorder, kWaiter };

// Works until the process is killed. No wait has a timeout, so that a lost wake-up is a hang.
[[noreturn]] void work(World& world, LifeId self, Role role, std::uint64_t seed);

}  // namespace evring::chaos
