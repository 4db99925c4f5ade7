#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "shm/breaking.hpp"
#include "shm/journal.hpp"

namespace evring::daemon {

// evring.v1.TraceBatch without Protobuf.
struct TraceBatch {
  static constexpr std::size_t kMaxSteps = 2048;  // With all their text, still below gRPC's 4 MiB.

  // The kinds that follow those of shm::JournalStep.
  static constexpr shm::JournalStep kSeenCompleted{8};
  static constexpr shm::JournalStep kSeenFailed{9};

  struct Step {
    shm::JournalEntry entry;
    std::uint32_t event;
    std::uint32_t process;
  };
  struct Event {
    std::string id;
    std::string name{};
    std::string label{};
    std::optional<shm::Report> failure{};
  };
  struct Process {
    std::string id;
    shm::ProcessInfo info;
  };

  [[nodiscard]] std::size_t room() const noexcept { return kMaxSteps - steps.size(); }

  base::Instant until{};
  std::uint64_t dropped = 0;
  std::vector<Step> steps{};
  std::vector<Event> events{};
  std::vector<Process> processes{};
};

}  // namespace evring::daemon
