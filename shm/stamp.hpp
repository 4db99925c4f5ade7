// The times of a timed event's records.
#pragma once

#include <cstdint>
#include <optional>

#include "shm/arena.hpp"
#include "shm/notes.hpp"
#include "shm/ring.hpp"

namespace evring::shm {

inline constexpr std::uint32_t kUnknownError = ~std::uint32_t{0};

// The fields of a Stamp.
struct Reading {
  std::int64_t time = 0;
  std::int64_t offset = 0;
  std::uint32_t clock = 0;
  std::uint32_t error_ns = 0;
};

inline Stamp& stamp_of(const RingRef& ring, std::uint64_t position) noexcept {
  return ring.arena().stamps(ring.index())[slot_of(position)];
}

// The value of Stamp::clock for a GPU; never 0.
std::uint32_t clock_of(const DeviceId& device) noexcept;

// Stamps the record with the host's time. A host callback that does this for a GPU stream passes
// how late it may be as `error_ns`.
void stamp_now(Stamp& stamp, std::uint64_t position, std::uint32_t error_ns = 0) noexcept;

// Nothing if the stamp is not, or is no longer, that of the record.
std::optional<Reading> read_stamp(const Stamp& stamp, std::uint64_t position) noexcept;

}  // namespace evring::shm
