#include "tests/system/chaos/world.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "base/fd.hpp"

namespace evring::chaos {
namespace {

using base::concat;

constexpr std::uint32_t payload_of(EventId id, std::uint64_t sequence) {
  return id << 8 | static_cast<std::uint32_t>(sequence);
}

std::string describe(EventId id, std::uint64_t sequence) {
  return concat("record ", sequence, " of event ", id);
}

}  // namespace

World& World::create() {
  void* memory = mmap(nullptr, sizeof(World), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  base::checked(memory == MAP_FAILED ? -1 : 0, "map the oracle's memory");
  return *static_cast<World*>(memory);
}

void World::write_payload(EventId id, std::uint64_t sequence) {
  // Relaxed, here and below: only evring is to order the payloads.
  event(id).payloads.at(sequence).store(payload_of(id, sequence), std::memory_order_relaxed);
}

void World::saw_completed(EventId id, std::uint64_t sequence) {
  if (event(id).payloads.at(sequence).load(std::memory_order_relaxed) != payload_of(id, sequence)) {
    report(Violation::kFalseSuccess, describe(id, sequence) + " completed without its payload");
  }
  note_outcome(id, sequence, true);
  ++completions_checked;
}

void World::saw_failed(EventId id, std::uint64_t sequence, const Broken& broken) {
  note_outcome(id, sequence, false);
  saw_broken(id, broken);
}

void World::saw_broken(EventId id, const Broken& broken) {
  if (!is_justified(id, broken)) {
    report(Violation::kFalseFailure, concat("event ", id, ": ", broken.what()));
  }
  ++failures_checked;
}

void World::saw_finished(EventId id) {
  for (std::uint64_t sequence = event(id).made; sequence > 0; --sequence) {
    saw_completed(id, sequence);
  }
}

void World::note_outcome(EventId id, std::uint64_t sequence, bool completed) {
  const std::uint8_t outcome = completed ? 1 : 2;
  if ((event(id).outcomes_seen.at(sequence).fetch_or(outcome) & ~outcome) != 0) {
    report(completed ? Violation::kFalseSuccess : Violation::kFalseFailure,
           describe(id, sequence) + " has been seen both completed and failed");
  }
}

bool World::is_justified(EventId id, const Broken& broken) {
  // An aborter can be killed, or be slow, between asking for the break and signing it.
  if (broken.culprit().pid == 0) {
    return broken.status() == EVRING_ABORTED && event(id).aborted;
  }
  const auto accused =
      static_cast<LifeId>(std::strtoul(broken.culprit().label.c_str(), nullptr, 10));
  if (accused >= kMaxLives || life(accused).pid != broken.culprit().pid) {
    return false;
  }
  const Life& culprit = life(accused);
  switch (broken.status()) {
    case EVRING_PRODUCER_LOST:
      return culprit.killed &&
             (break_together(culprit.recording, id) || break_together(culprit.producing, id));
    case EVRING_PRODUCER_CLOSED:
      return event(id).closer == accused;
    case EVRING_ABORTED:
      return event(id).aborted && culprit.has_aborted;
    default:
      return false;
  }
}

void World::report(Violation violation, const std::string& what) {
  constexpr std::array kWords = {"hang", "false success", "false failure", "leak"};
  const auto index = static_cast<std::size_t>(violation);
  if (violations_.at(index)++ < 10) {
    std::cerr << concat(kWords.at(index), ": ", what, "\n");
  }
}

std::uint32_t World::count(Violation violation) const {
  return violations_.at(static_cast<std::size_t>(violation));
}

bool World::has_violations() const {
  return std::ranges::any_of(violations_, [](std::uint32_t count) { return count != 0; });
}

}  // namespace evring::chaos
