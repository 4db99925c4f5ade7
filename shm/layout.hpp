// The specification of an arena: a domain's shared memory, one sparse, sealed memfd.
//
//   Header | clients | 3 of blocks | rings | ledgers | waiters | journal | notes | stamps | losses
//
// The header gives each table's offset, stride and count, so a struct can grow at its end. A
// change that old code may ignore takes an optional feature bit or a reserved field; one that it
// may not takes a required bit. Zeroed memory is a valid empty state everywhere.
//
// No lock spans processes, and any writer may die between any two stores. Clients of a domain
// trust each other. The daemon trusts no byte: it copies the Geometry once, checks the copy, and
// bounds every index it reads.
//
// An event lives on a ring. Positions are absolute: record k of an event is n = base + k, on slot
// n mod 32, and the next event's base lies beyond all of them. So a signal only rises, and a queued
// stream wait for "at least n" passes however late the GPU reaches it.
//
//                  create (client)              request_break        mark, release (daemon)
//      vacant  ------------------------>  live  ------------> doomed ----------------------> broken
//        ^        no holder, nothing       |     (any holder                                   |
//        +------- pending -----------------+      or the daemon)       no holder, not retired  |
//        +-------------------------------------------------------------------------------------+
//
// The ring follows HIP's ihipIpcEventShmem_t:
//
//   HIP                        here                 what changes
//   atomic<int> owners         holders (ClientSet)  a bit per client, so that a death can be undone
//   atomic<int> owners_device_id   device           a UUID, since ordinals differ between processes
//   atomic<int> owners_process_id  creator_pid      for display; the client slot is the identity
//   atomic<int> read_index     read                 64 bits, and never falls
//   atomic<int> write_index    write                64 bits, two of which are kNoMoreClaims and
//   kOnGpu uint32_t signal[32]        signals[32]          the position of a record, not 0 or 1
//
// Accesses are sequentially consistent unless they say otherwise. docs/protocol.md has the steps
// and the reason for each memory order.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace evring::shm {

using Word32 = std::atomic<std::uint32_t>;
using Word64 = std::atomic<std::uint64_t>;
using Time = std::atomic<std::int64_t>;  // CLOCK_MONOTONIC, in nanoseconds.
static_assert(Word32::is_always_lock_free && Word64::is_always_lock_free);

// Zero-padded text. It is made of words so that reading it during a write is no data race.
template <std::size_t kBytes>
struct Text {
  static constexpr std::size_t kMaxLength = kBytes - 1;
  std::array<Word64, kBytes / 8> words;
};
using Name = Text<256>;
using Label = Text<64>;
using Reason = Text<256>;

inline constexpr std::uint64_t kMagic = 0x0041'474E'4952'5645;  // "EVRINGA"
inline constexpr std::uint32_t kLayoutVersion = 1;
inline constexpr std::uint64_t kKnownFeatures = 0;

inline constexpr std::uint32_t kSlots = 32;
inline constexpr std::uint32_t kBlockSize = 64;  // Rings, ledgers and waiters are leased in blocks.

// One may wait for positions up to `write + kMaxAhead`, and a break raises the signals that far.
inline constexpr std::uint64_t kMaxAhead = std::uint64_t{1} << 32;
// CUDA compares by signed difference and HIP unsigned. They agree below 2^63, and with bases and
// sequences below this, so is every position.
inline constexpr std::uint64_t kMaxPosition = std::uint64_t{1} << 61;

// ---- Rings --------------------------------------------------------------------------------------

inline constexpr std::uint64_t kReusing = std::uint64_t{1} << 63;  // In Ring::tag.

// Ring::write. The other bits are a position.
inline constexpr std::uint64_t kNoMoreClaims = std::uint64_t{1} << 63;  // No more may be claimed.
inline constexpr std::uint64_t kOnGpu = std::uint64_t{1} << 62;  // A GPU is to complete this one.

constexpr std::uint64_t position_in(std::uint64_t write) noexcept {
  return write & ~(kNoMoreClaims | kOnGpu);
}

// Ring::wake. The other bits count wake-ups.
inline constexpr std::uint32_t kSleeping = 1;  // A thread sleeps on this word.
inline constexpr std::uint32_t kWatched = 2;   // One that watches many rings sleeps on `activity`.

// Ring::phase
inline constexpr std::uint32_t kIntact = 0;
inline constexpr std::uint32_t kMarked = 1;    // Outcomes come from `inverted_done` now.
inline constexpr std::uint32_t kReleased = 2;  // Its whole group is marked; waiters may go.

// Ring::cause is a base::Code, with this bit if the daemon set it.
inline constexpr std::uint32_t kByDaemon = 1U << 31;
// Ring::departure is a base::Code, with the leaver's client index above it.
inline constexpr std::uint32_t kLeaverShift = 8;

// Ring::daemon_holds
inline constexpr std::uint32_t kPinned = 1;   // Briefly, or for a waiting RPC. A restart drops it.
inline constexpr std::uint32_t kKept = 2;     // From CreateEvent to DeleteEvent.
inline constexpr std::uint32_t kRetired = 4;  // For good: a GPU may still write to the ring.

// Ring::notes: which parts of the ring's Notes belong to this event.
inline constexpr std::uint32_t kHasName = 1;
inline constexpr std::uint32_t kHasLabels = 2;
inline constexpr std::uint32_t kHasReport = 4;
inline constexpr std::uint32_t kHasLeaver = 8;
inline constexpr std::uint32_t kHasOrigin = 16;

// Ring::flags
inline constexpr std::uint32_t kWaitPolicyMask = 3;  // An evring_wait_policy.
inline constexpr std::uint32_t kTimed = 4;           // Records write Stamps.
inline constexpr std::uint32_t kExternal = 8;        // Records and waits can be captured in graphs.
inline constexpr std::uint32_t kLocal = 16;          // The library gives out no handle.

// Ring::device_kind, beside the values of evring_backend.
inline constexpr std::uint32_t kDeviceBeingSet = ~std::uint32_t{0};

// Two ClientSets follow each ring within its stride: the holders, then the producers. A client
// sets and clears its own bits, and the daemon clears a dead client's.
struct alignas(64) Ring {
  // Read by every query and rarely written, so this line stays in every reader's cache.
  Word64 tag;           // Creator: the base, and kReusing, which any opener clears.
  Word32 wake;          // Futex. Waiters set its flags; a notifier clears them and counts.
  Word32 phase;         // Daemon.
  Word32 cause;         // Why the event is to break. The first to ask sets it.
  Word32 departure;     // The cause if no producer is left. By or for each that leaves.
  Word32 daemon_holds;  // Daemon.
  Word32 notes;         // Whoever wrote a note sets its bit afterwards.
  Word64 group;         // Creator: a hash of the group's name; 0 for none.
  Word64 lost_base;  // Daemon: the latest base whose event had a record fail. libevring 0.1 raises
                     // it too, for a failed wait ahead.
  Word64 floor;      // Creator: how far the last broken event was raised.
  Word32 flags;      // Creator.
  Word32 creator_pid;  // Creator.

  // The first GPU that the event was bound to, by whoever swaps `device_kind` from 0.
  Word32 device_kind;
  Word32 is_replayed;  // Set by whoever captures a record in a graph.
  std::array<Word64, 2> device;
  Word64 last_loss;  // Daemon: 1 + the ticket of this ring's latest entry in the log of losses.
  std::array<Word64, 4> reserved_b;

  // Written by every record, so kept away from the lines that waiters poll.
  Word64 write;  // The last position claimed, by CAS. The daemon adds kNoMoreClaims.
  Word64 read;   // The last position published: "the latest record". Recorders raise it.
  Word64
      earlier_on_gpu;   // The last GPU record before `write`'s own, by a host that claims after it.
  Word64 last_promise;  // The last position that was claimed for a promise, by its recorder.
  // Who has left the producers, which `departure` tells only of the last. Each leaver writes a mark
  // (breaking.cpp) at its client index modulo the size. Marks of earlier events match nobody.
  std::array<Word32, 24> leavers;

  // The last position completed on each slot. GPUs write and wait on these directly.
  std::array<Word64, kSlots> signals;
  // The complement of done[slot], the signal as it stood at the break. The first to look sets it.
  // Zero, as a complement all ones, means that it is not settled.
  std::array<Word64, kSlots> inverted_done;
};

// What one recorder owes one ring, which tells the daemon whether a death breaks it. Only the
// lessee writes it, and the daemon acts on it only once the lessee is dead.
struct Ledger {
  Word32 ring;
  Word32 reserved_a;
  Word64 reserved_b;
  std::array<Word64, kSlots> claims;  // Its last claim on each slot, noted before it is made.
};

// Waiter::kind
inline constexpr std::uint32_t kNoWaiter = 0;
inline constexpr std::uint32_t kHostWaiter = 1;
inline constexpr std::uint32_t kStreamWaiter = 2;

// Waiter::flags
inline constexpr std::uint32_t kOneOfSeveral = 1;  // Its process can go on without this record.
// The default deadline, which breaks the event only once nobody is left to make the record.
inline constexpr std::uint32_t kOnlyIfDeserted = 2;

// A wait, written by its lessee. The entry may outlast it: the wait is in progress only while the
// ring has this base and the record is pending. One with a deadline holds the ring meanwhile.
struct Waiter {
  Word32 kind;
  Word32 ring;
  Word64 base;
  Word64 position;
  Time since;
  Time break_at;   // When the daemon is to break the event if the record is still pending.
  Word32 version;  // Odd while the entry is being rewritten.
  Word32 flags;
  std::array<Word64, 2> reserved;
};

// For display only: no process id is an identity.
struct Identity {
  Word32 pid;
  Word32 reserved;
  Label command;
  Label label;
};

// A ring's text. Most events have none, so its page is reserved by the first to write.
struct Notes {
  Name name;      // Daemon.
  Time named_at;  // Daemon. After a restart the older of two equal names wins.
  Label group;    // Creator.
  Label label;    // Any holder.
  Reason reason;  // With `culprit` the report, by whoever set Ring::cause.
  Identity culprit;
  Identity leaver;   // Daemon: the last producer to leave, copied before its slot is freed,
  Word64 leaver_of;  // and the Ring::departure that it goes with.
  Word64 origin;     // With the report: a hash of the event on which the failure began.
  std::array<Word64, 11> reserved;
};

// When a slot's record completed, by its recorder just before it writes the signal. Only timed
// events touch these pages, which their creator reserves.
struct Stamp {
  Word64 position;  // 0 while the rest is being written.
  Time time;        // On the recorder's own clock.
  Time offset;      // What to add for CLOCK_MONOTONIC.
  Word32 clock;     // 0 for the host's, else a hash of the GPU's UUID.
  Word32 error_ns;  // How wrong `offset` can be; all ones if that is unknown.
};
using Stamps = std::array<Stamp, kSlots>;

// ---- Logs ---------------------------------------------------------------------------------------

// An entry of a circular log, at its ticket modulo the table's count. There are two logs:
//
//   journal   a step of a record or wait, by whoever drew the ticket. See journal.hpp.
//   losses    an event that had a record fail, by the daemon. See losses.hpp.
struct alignas(64) LogEntry {
  std::array<Word64, 7> words;
  Word64 checksum;  // A hash of the ticket and the words, so that a stale or torn entry shows.
};

// ---- Clients and leases -------------------------------------------------------------------------

// Client::life is 0 while the slot is free; then a ticket from the daemon; then, by the client's
// CAS, a robust futex: the id of one of its threads with FUTEX_WAITERS. The kernel makes it
// FUTEX_OWNER_DIED at death or exec, and the daemon 0 once it has cleaned up.
inline constexpr std::uint32_t kFirstTicket = 1U << 29;  // Far above any thread id.

// A break raises an event's signals, which would let a waiting stream run on over data that was
// never written. So a stream waits twice: for the signal, and then for one of its process's gates
// to be at least the number that the process gave that wait. The daemon shuts the gates of an
// event's holders before it raises the signals, and each holder decides what may pass.
//
//   0                            the client has never made a stream wait
//   below kFirstWaitNumber - 1   shut by the daemon, with another value each time
//   n, from there on             the client lets waits pass up to number n
inline constexpr std::uint32_t kGates = 8;  // As many as CUDA has hardware queues by default.
inline constexpr std::uint64_t kFirstWaitNumber = std::uint64_t{1} << 32;
inline constexpr std::uint64_t kGateOpen = std::uint64_t{1} << 62;

struct alignas(64) Client {
  Word32 life;
  Word32 exited_cleanly;  // Client, in exit(0).
  Word64 robust_link;     // Client: the kernel's list entry for `life`. The daemon never reads it.
  Time attached_at;       // Daemon.
  Identity identity;      // Client, but the pid is the daemon's wherever it can see the client.
  Word64 pid_namespace;   // Client: the inode of the one in which `life` names a thread, or 0.
  Word32 unshown_waits;   // Client: how many of its waits have found no Waiter.
  Word32 gate_bell;       // Futex. The daemon rings it once it has shut the gates.
  std::array<Word64, 2> reserved;
  std::array<Word64, kGates> gates;  // The daemon stores; the client only uses CAS.
};

// Block::lessee is kNoLessee, kDaemonLessee or a client's index + 1.
inline constexpr std::uint32_t kNoLessee = 0;
inline constexpr std::uint32_t kDaemonLessee = ~std::uint32_t{0};

struct Block {
  Word32 lessee;  // Daemon. It may take rings from a live lessee, but no ledgers or waiters.
  Word32 reserved;
  Word64 attention;  // Ring blocks: a bit for each ring that the daemon should look at.
};

enum class Resource : std::uint32_t { kRings, kLedgers, kWaiters };
inline constexpr std::array kResources = {Resource::kRings, Resource::kLedgers, Resource::kWaiters};

// ---- The header ---------------------------------------------------------------------------------

using ArenaId = std::array<std::uint64_t, 2>;  // Random.

struct Table {
  std::uint64_t offset;
  std::uint32_t stride;
  std::uint32_t count;
};

// Written once, before the arena is shared. The fields up to `creator_version` never move.
struct Geometry {
  std::uint64_t magic;
  std::uint32_t layout_version;
  std::uint32_t client_set_bytes;
  std::uint64_t required_features;
  std::uint64_t optional_features;
  ArenaId id;
  std::array<char, 16> creator_version;
  std::int64_t created_at;
  std::uint64_t reserved;
  Table clients;
  std::array<Table, kResources.size()> blocks;  // These two by Resource.
  std::array<Table, kResources.size()> entries;
  Table notes;
  Table stamps;
  Table journal;
  Table losses;  // Optional: all zeros in an arena made by evringd 0.1.
  std::array<Table, 16> reserved_tables;
};

struct Header {
  Geometry geometry;
  alignas(64) Word32 doorbell;  // Futex. Clients ring it for the daemon.
  alignas(64) Word32 activity;  // Futex. A notifier that finds kWatched rings it.
  // No Waiter::break_at is earlier; 0 if there is none. A client that lowers it rings the doorbell.
  alignas(64) Time next_break_at;
  // Daemon: the blocks beyond these counts have never been leased, and have no pages.
  alignas(64) std::array<Word32, kResources.size()> blocks_used;
  alignas(64) Ledger daemon_ledger;  // For RecordEvent.
  alignas(64) Word32 is_journal_on;  // Daemon. Every record and wait reads it.
  Word32 has_gatekeeper;             // Daemon: 1 if it shuts gates, which evringd 0.1 did not.
  alignas(64) Word64 journal_next;   // The journal's next ticket.
  Word64 losses_next;                // Daemon: the next ticket of the log of losses.
};

}  // namespace evring::shm
