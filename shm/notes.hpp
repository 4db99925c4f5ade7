// What an arena says about events and clients for people to read. Text comes out plain
// (base/text.hpp), whatever a peer has put in.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "shm/arena.hpp"

namespace evring::shm {

void store_text(std::span<Word64> words, std::string_view text);
std::string load_text(std::span<const Word64> words);

struct ProcessInfo {
  std::int32_t pid = 0;
  std::string command;
  std::string label;
  std::string host{};  // Empty for this one. An Identity has no room for it.
};

// "pid 12 (python, rank 3)", and then " on node7" if it has a host.
std::string describe(const ProcessInfo& process);

void store(Identity& identity, const ProcessInfo& process);
ProcessInfo load(const Identity& identity);

// Calls `write` on the ring's Notes and then sets `part` in Ring::notes.
void write_notes(const RingRef& ring, std::uint32_t part, const auto& write) {
  ring.arena().reserve_notes(ring.index());
  write(ring.arena().notes(ring.index()));
  ring->notes.fetch_or(part);
}

// Null unless the event has that part. Its page may not be reserved then, and must not be read.
const Notes* notes_with(const RingRef& ring, std::uint32_t part) noexcept;

struct Labels {
  std::string group;
  std::string label;
};

// Throws kInvalidArgument unless both are plain and fit.
void validate(const Labels& labels);
void write_labels(const RingRef& ring, const Labels& labels);
void relabel(const RingRef& ring, const std::string& label);
Labels labels_of(const RingRef& ring);

// The value for Ring::group.
std::uint64_t hash_group(std::string_view group) noexcept;

// Empty if the event has no name, or has broken, which frees the name.
std::string name_of(const RingRef& ring);

// For messages: 'event "NAME"', by its name, even if it has broken, or else by its label.
std::string describe(const RingRef& ring);

struct DeviceId {
  std::uint32_t kind = 0;  // An evring_backend.
  std::array<std::uint64_t, 2> uuid{};

  friend bool operator==(const DeviceId&, const DeviceId&) = default;
};

// "cuda:" and the UUID as nvidia-smi prints it.
std::string describe(const DeviceId& device);

// Only the first device that is offered counts.
void offer_device(Ring& ring, const DeviceId& device) noexcept;
std::optional<DeviceId> device_of(const Ring& ring) noexcept;

}  // namespace evring::shm
