// Events that stand for those of another host. A relay is a mirror's only producer, and copies the
// origin's progress into it. Nobody else can record on it.
//
// A mirror lags, so its latest record may be older than one that the program has heard of by other
// means, such as a barrier. A call that binds to the latest record therefore first has the relay
// ask the origin: that is a *refresh*.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "shm/arena.hpp"
#include "shm/notes.hpp"

namespace evring::shm {

// How far an event has got, in sequences.
struct Progress {
  std::uint64_t made = 0;
  std::uint64_t completed = 0;  // So have all before it.
  // For each slot, a later record that has completed out of turn, or 0.
  std::array<std::uint64_t, kSlots> beyond{};

  friend bool operator==(const Progress&, const Progress&) = default;
};

inline constexpr std::uint64_t kMaxMirroredSequence = std::uint64_t{1} << 56;

// Once the ring has been released, this is final.
Progress progress_of(Ring& ring, std::uint64_t base) noexcept;

// Progress that is older than the mirror's changes nothing. The ledger makes the relay owe the
// records that are pending.
void advance(const RingRef& mirror, std::uint64_t base, Ledger& ledger, const Progress& progress,
             std::uint64_t refreshed) noexcept;

// Who is to make the origin's records, for `evring why`. The process has a host.
struct Origin {
  ProcessInfo process;
  bool is_producer = false;  // Otherwise it is a guess.
};

// The pages of the ring's Stamps must be reserved. A mirror is never timed, so these use them.
void write_origin(const RingRef& mirror, const Origin& origin);
std::optional<Origin> origin_of(const RingRef& ring);

}  // namespace evring::shm
