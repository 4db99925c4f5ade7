// The specification of a channel's shared memory, which is part 0 of its anchor (buffer.hpp).
// docs/protocol.md has the steps. The rules of layout.hpp hold here too.
//
//   ChannelHeader | writers | readers | undecided | slots | each reader's accesses | notes
//
// slot     Room for one message. Its data is in another part, on the host or on a GPU.
// member   A writer or a reader. It is the only producer of an event on which nothing is ever
//          recorded, its *life*. When that breaks, whoever notices *reaps* the member.
//          An *undecided* one has given or been given the channel, and has yet to write or read.
// ticket   A number that the channel gives out only once.
// access   A member's use of a slot's data. It lasts until the member's GPU work on it has ended.
// tainted  Said of a slot whose data some GPU may still touch at any time, because an access has
//          failed. Its next writer gives it new memory.
// bell     The anchor. Whoever changes what another may be waiting for completes its next record.
//
//            a writer claims it        it takes a sequence      `head` names the slot
//   spent ---------------------> writing -------------> sealed ----------------------> full
//     ^       withdrawn, or the     |                     |                             |
//     +------- writer is reaped ----+---------------------+                             |
//     +---------------------------------------------------------------------------------+
//       queue: a reader takes it. broadcast: all have. latest: a newer message is whole.
//
// A spent slot can be claimed once it has no access left.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "shm/layout.hpp"
#include "shm/mapping.hpp"
#include "shm/notes.hpp"

namespace evring::shm {

inline constexpr std::uint64_t kChannelMagic = 0x0143'474E'4952'5645;  // "EVRINGC", version 1.
inline constexpr std::uint32_t kMaxChannelSlots = 1024;
// A `latest` channel adds up to this many slots in the place of those that readers hold.
inline constexpr std::uint32_t kSpareSlots = 128;
inline constexpr std::uint32_t kMaxMembers = 1024;  // Of each side.
inline constexpr std::uint32_t kNoteBytes = 256 * 1024;

// The values of evring_channel_mode.
enum class ChannelMode : std::uint32_t { kQueue, kBroadcast, kLatest };

enum Side : std::uint8_t { kWriters, kReaders, kUndecided };
inline constexpr std::array kSides = {kWriters, kReaders, kUndecided};
template <class T>
using BySide = std::array<T, kSides.size()>;

using StoredHandle = std::array<Word64, 8>;

// A kind in the low bits and a number above it, so that one CAS changes both.
template <class Kind>
struct Tagged {
  std::uint64_t word;

  static constexpr Tagged of(Kind kind, std::uint64_t number) noexcept {
    return {number << 3 | static_cast<std::uint64_t>(kind)};
  }
  [[nodiscard]] constexpr Kind kind() const noexcept { return static_cast<Kind>(word & 7); }
  [[nodiscard]] constexpr std::uint64_t number() const noexcept { return word >> 3; }
};

// The number is a ticket: the member's own until it departs, and then one drawn at that time.
enum class Standing : std::uint8_t { kVacant, kJoining, kPresent, kClosed, kLost };
using MemberState = Tagged<Standing>;

// Whoever made it kJoining writes the rest, unless a field says otherwise.
struct alignas(64) Member {
  Word64 state;
  Word64 ticket;
  Word64 process;        // A random number for each process.
  Word64 pid_namespace;  // Where `pid` is valid.
  Word32 pid;
  Word32 is_expected;  // It stands for that process, which has yet to join by itself.
  Word32 has_closed;   // The member, when it closes or exits with status 0.
  Word32 was_dropped;  // The member, if it gives up while its process lives.
  Word32 was_told;     // Any reader that has been told of this writer's loss.
  Word32 is_waiting;   // The member. Only for display, as is `slots_held`.
  Word64 cursor;       // A reader: the first sequence that it may still take.
  Word32 slots_held;
  Word32 cause;  // Whoever reaps it: a base::Code.
  StoredHandle life;
  Identity identity;  // Also whoever reaps it, from the culprit of its life.
};

// The number is the member's ticket, and for kFenced a hash of the fence.
enum class Hold : std::uint8_t { kNone, kByHost, kByGpu, kFenced };
using AccessState = Tagged<Hold>;

// The member stores; others only end the access, by CAS.
struct Access {
  Word64 state;
  StoredHandle fence;  // The record that follows the member's work on the slot.
};

struct SlotState {
  enum Kind : std::uint8_t { kSpent, kWriting, kSealed, kFull };

  std::uint64_t word;

  // The number is the message's sequence; while it is being written, the writer's ticket. A slot
  // that is spent with no message has the writer kNobody and a new ticket, so no state repeats.
  static constexpr std::uint32_t kNobody = kMaxMembers;
  static constexpr SlotState of(Kind kind, std::uint32_t writer, std::uint64_t number) noexcept {
    return {number << 13 | std::uint64_t{writer} << 2 | kind};
  }
  [[nodiscard]] constexpr Kind kind() const noexcept { return static_cast<Kind>(word & 3); }
  [[nodiscard]] constexpr std::uint32_t writer() const noexcept { return word >> 2 & 2047; }
  [[nodiscard]] constexpr std::uint64_t number() const noexcept { return word >> 13; }
  [[nodiscard]] constexpr SlotState as(Kind next) const noexcept { return {(word & ~3ULL) | next}; }
};

// The writer that has claimed it writes all but `state` and `is_tainted`.
struct alignas(64) Slot {
  Word64 state;
  Word64 size;
  Word32 note_size;
  Word32 flags;           // EVRING_SLOT_*.
  Word64 memory_version;  // Of the slot's own part; 0 if it has none.
  Word64 writer_process;
  Word32 writer_pid;  // As errors show it.
  Word32 is_tainted;  // Whoever ends an access that has failed.
  Access written;
};

// The creator writes it once, before anybody else can open the channel.
struct ChannelShape {
  std::uint64_t magic;
  ChannelMode mode;
  std::uint32_t slots;
  std::uint64_t slot_bytes;

  [[nodiscard]] constexpr bool is_valid() const noexcept {
    return magic == kChannelMagic && mode <= ChannelMode::kLatest && slots - 1 < kMaxChannelSlots &&
           slot_bytes - 1 < std::uint64_t{1} << 40;
  }
  [[nodiscard]] constexpr std::uint32_t most_slots() const noexcept {
    return slots + (mode == ChannelMode::kLatest ? kSpareSlots : 0);
  }

  // Offsets in bytes.
  static constexpr std::uint64_t member_at(Side side, std::uint32_t index) noexcept {
    return 4096 + (std::uint64_t{side} * kMaxMembers + index) * sizeof(Member);
  }
  static constexpr std::uint64_t slot_at(std::uint32_t slot) noexcept {
    return member_at(kUndecided, kMaxMembers) + std::uint64_t{slot} * sizeof(Slot);
  }
  [[nodiscard]] constexpr std::uint64_t access_at(std::uint32_t reader,
                                                  std::uint32_t slot) const noexcept {
    return slot_at(most_slots()) + reader * round_up(most_slots() * sizeof(Access), 64) +
           slot * sizeof(Access);
  }
  [[nodiscard]] constexpr std::uint64_t note_at(std::uint32_t slot) const noexcept {
    return round_up(access_at(kMaxMembers, 0), 4096) + std::uint64_t{slot} * kNoteBytes;
  }
  [[nodiscard]] constexpr std::uint64_t bytes() const noexcept { return note_at(most_slots()); }
};

// Part 1 has the data of the slots that have no part of their own, one after another.
inline constexpr std::uint32_t kPackedPart = 1;
constexpr std::uint32_t part_of_slot(std::uint32_t slot) noexcept { return 2 + slot; }

// The last message to have been given a sequence.
struct Head {
  std::uint64_t word;

  static constexpr Head of(std::uint64_t sequence, std::uint32_t slot) noexcept {
    return {sequence << 11 | slot};
  }
  [[nodiscard]] constexpr std::uint64_t sequence() const noexcept { return word >> 11; }
  [[nodiscard]] constexpr std::uint32_t slot() const noexcept { return word & 2047; }
};

struct ChannelHeader {
  ChannelShape shape;
  Word64 tickets;
  Word64 member_changes;  // Counted after each, so that a process can keep a copy of the tables.
  Word64 memory_changes;  // The same for the slots' parts.
  BySide<Word64> last_departure;  // The highest MemberState of any that has left.
  BySide<Word64> members_used;    // No entry from here on has ever been taken.
  Word64 slots_used;
  Word32 has_strangers;  // A process that is no member may have its name or its handle.
  DeviceId device;  // Of the slots' memory. The creator writes it before it shares the channel.
  alignas(64) Word64 head;  // Writers, by CAS. This publishes a message.
};

static_assert(sizeof(Member) == 320 && sizeof(Access) == 72 && sizeof(Slot) == 128 &&
              sizeof(ChannelHeader) == 256 && kMaxChannelSlots + kSpareSlots <= 2048);

}  // namespace evring::shm
