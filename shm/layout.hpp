// The specification of evring's shared memory. docs/protocol.md has the steps that use it.
//
// ---- Who shares it ----
//
// domain     The processes that may use each other's events: one user's, or a configured group's.
//            They trust each other, because each can write to all of the domain's memory.
// arena      That memory: one sparse memfd, sealed against resizing so that no process can make
//            another's access fault. It holds all that a restarted daemon needs to take over.
// client     A process that has mapped an arena. It is known by its *client slot*, an index into
//            the table of clients, since pids are reused and differ between containers.
// lease      The daemon's grant of a *block*, 64 entries of one table, to a client, its *lessee*.
//            So a client calls the daemon once for many events, and not once for each.
//
//   Header | clients | 3 tables of blocks | rings | ledgers | waiters | journal | notes | stamps |
//   losses | inboxes
//
// ---- Events ----
//
// event      A series of *records*, numbered from 1 by their *sequence*. A record stands for some
//            work. It is pending, and then for good either completed or failed.
// ring       The memory of one event. When that event is over, the ring is reused for another.
// base       The number that tells the events of one ring apart. It lies beyond all positions of
//            the ring's earlier events, so nothing that they left behind can complete a new record.
// position   base + sequence: a record's number among all the records that its ring has had.
// slot       position mod 32. The records of one slot complete in order, and those of different
//            slots in any order, as they do on different GPU streams.
// signal     A slot's word, with the last position completed on it. It is all that a GPU needs: a
//            stream records by storing a position there, and waits for "at least that position".
//            A signal only rises, except on a retired ring, so such a wait passes however late the
//            GPU reaches it.
// recorder   The host thread or GPU stream that makes a record. It *claims* the next position,
//            *publishes* it as the latest record, and *completes* it by writing the signal.
// promise    A host record that the program completes later, by a call of its own.
// holder     A client that has the event open. A ring is not reused while it has a holder.
// producer   A holder that has declared that it will make records. When the last producer leaves,
//            records that were never made fail, instead of being waited for without end.
//
// ---- Failure ----
//
// ledger     One recorder's list of its claims on one ring. If a client dies, its ledgers tell the
//            daemon which records it still *owes*, and which will therefore never complete.
// break      Failing all of an event's unfinished and future records. Any holder may request one.
//            The daemon *marks* the ring, which fixes each record's outcome, and then *releases*
//            the waiters by raising every signal, since nothing else ends a GPU's wait.
// group      Events that break together. All are marked before any is released.
// gate       A client's word that its streams wait for after the signal. It stops a stream that a
//            break has released from running on over data that was never written.
// retired    A broken ring that a GPU may still write to, which would lower a signal. It is kept
//            from reuse until the daemon has seen that write land.
// loss       An event that broke with a record unfinished. The daemon logs these, so that a handle
//            still tells failure from success after its ring has been reused.
//
//            create                request_break()                  mark, release
//           (a client)         (any holder, or the daemon)           (the daemon)
//   vacant -----------> live --------------------------> breaking ---------------> broken
//     ^                  | no holder, nothing pending        no holder, not retired |
//     +------------------+----------------------------------------------------------+
//
// ---- Rules ----
//
// No lock spans processes, and any writer may die between any two stores. The daemon trusts no
// byte: it copies the Geometry once, checks the copy, and bounds every index that it reads.
//
// Zeroed memory is a valid empty state everywhere. The header gives each table's offset, stride and
// count, so a struct can grow at its end. A change that old code may ignore takes an optional
// feature bit or a reserved field; one that it may not takes a required bit. layout.cpp pins every
// size and offset.
//
// A field's comment starts with who writes it. Accesses are sequentially consistent, except for
// those that docs/protocol.md lists with their reasons.
//
// ---- For those who know HIP's ihipIpcEventShmem_t ----
//
//   HIP                 here                 what changes
//   owners              holders (ClientSet)  a bit per client, so that a death can be undone
//   owners_device_id    device               a UUID, since ordinals differ between processes
//   owners_process_id   creator_pid          for display; the client's index is its identity
//   read_index          read                 64 bits, and never falls
//   write_index         write                64 bits, two of which are flags
//   signal[32]          signals[32]          the position of a record, not 0 or 1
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
// An optional feature, which spares others from searching whole tables. A client that has it sets
// Client::regions, Ring::watchers and Header::flagged_regions, reads its Inbox, rings
// Client::producer_bell, and flags each new event of a group in Block::attention.
inline constexpr std::uint64_t kLeavesHints = std::uint64_t{1} << 32;
inline constexpr std::uint64_t kKnownFeatures = kLeavesHints;

inline constexpr std::uint32_t kSlots = 32;
inline constexpr std::uint32_t kBlockSize = 64;  // Rings, ledgers and waiters are leased in blocks.

// How far beyond the last claimed position a record may be waited for. A break raises the signals
// that far, so that every such wait ends.
inline constexpr std::uint64_t kMaxAhead = std::uint64_t{1} << 32;
// The limit on bases and on sequences, which keeps every position below 2^63. Beyond that, CUDA's
// "at least" (a signed difference) and HIP's (unsigned) would disagree.
inline constexpr std::uint64_t kMaxPosition = std::uint64_t{1} << 61;

// ---- Rings --------------------------------------------------------------------------------------

// Ring::tag. A creator is about to reuse the ring, unless an opener clears this first.
inline constexpr std::uint64_t kReusing = std::uint64_t{1} << 63;

// Ring::write. The other bits are a position.
inline constexpr std::uint64_t kNoMoreClaims = std::uint64_t{1} << 63;  // The event is breaking.
inline constexpr std::uint64_t kOnGpu = std::uint64_t{1} << 62;  // That record is a GPU stream's.

constexpr std::uint64_t position_in(std::uint64_t write) noexcept {
  return write & ~(kNoMoreClaims | kOnGpu);
}

// Ring::wake. The other bits count wake-ups.
inline constexpr std::uint32_t kSleeping = 1;  // A thread sleeps on this word.
inline constexpr std::uint32_t kWatched = 2;   // One watches it among many (inbox.hpp).

// Ring::phase
inline constexpr std::uint32_t kIntact = 0;
inline constexpr std::uint32_t kMarked = 1;    // Outcomes come from `inverted_done`, not signals.
inline constexpr std::uint32_t kReleased = 2;  // Its whole group is marked; waiters may go.

// Ring::cause is a base::Code, with this bit if the daemon set it.
inline constexpr std::uint32_t kByDaemon = 1U << 31;
// Ring::departure is a base::Code, with the index of the client that left shifted above it.
// kProducerLost stays, even if other producers close the event later.
inline constexpr std::uint32_t kLeaverShift = 8;

// Ring::daemon_holds: the daemon's reasons to keep the ring from being reused.
inline constexpr std::uint32_t kPinned = 1;   // Briefly, or for a waiting RPC. A restart drops it.
inline constexpr std::uint32_t kKept = 2;     // From CreateEvent to DeleteEvent.
inline constexpr std::uint32_t kRetired = 4;  // A GPU may still write to the ring.

// Ring::notes: which parts of the ring's Notes belong to this event.
inline constexpr std::uint32_t kHasName = 1;
inline constexpr std::uint32_t kHasLabels = 2;
inline constexpr std::uint32_t kHasReport = 4;
inline constexpr std::uint32_t kHasLeaver = 8;
inline constexpr std::uint32_t kHasOrigin = 16;
inline constexpr std::uint32_t kHasCulpritHost = 32;
inline constexpr std::uint32_t kHasRemoteOrigin = 64;  // In its Stamps: see mirror.hpp.

// Ring::flags
inline constexpr std::uint32_t kWaitPolicyMask = 3;  // An evring_wait_policy.
inline constexpr std::uint32_t kTimed = 4;           // Records write Stamps.
inline constexpr std::uint32_t kExternal = 8;        // Records and waits can be captured in graphs.
inline constexpr std::uint32_t kLocal = 16;          // The library gives out no handle.
inline constexpr std::uint32_t kIsBuffer = 32;       // These two have memory: see buffer.hpp.
inline constexpr std::uint32_t kIsChannel = 64;
inline constexpr std::uint32_t kHasMemory = kIsBuffer | kIsChannel;
inline constexpr std::uint32_t kIsHidden = 128;  // Lists of events and of waits leave it out.
inline constexpr std::uint32_t kIsMirror = 256;  // See mirror.hpp.
inline constexpr std::uint32_t kTakesNoRecords = kHasMemory | kIsHidden | kIsMirror;

// Ring::device_kind, beside the values of evring_backend.
inline constexpr std::uint32_t kDeviceBeingSet = ~std::uint32_t{0};

// Two sets with a bit for each client (client_set.hpp) follow each ring within its stride: the
// holders, then the producers. A client changes its own bits, and the daemon clears a dead one's.
struct alignas(64) Ring {
  // Read by every query and rarely written, so this cache line stays with every reader.
  Word64 tag;           // Creator: the event's base, and kReusing.
  Word32 wake;          // Futex. Waiters set its flags; a notifier clears them and counts.
  Word32 phase;         // Daemon: how far a break has got.
  Word32 cause;         // The first to request a break: why. 0 until then.
  Word32 departure;     // Each producer that leaves: the cause of the break if it was the last.
  Word32 daemon_holds;  // Daemon.
  Word32 notes;         // Whoever has written a part of the ring's Notes: that part's bit.
  Word64 group;         // Creator: a hash of the group's name; 0 for none.
  // Daemon: the base of the ring's latest loss. libevring 0.1 also raises it, when a wait for a
  // record that was never made fails.
  Word64 lost_base;
  Word64 floor;        // Creator: how far a break last raised the signals, in an earlier event.
  Word32 flags;        // Creator.
  Word32 creator_pid;  // Creator.

  Word32 device_kind;            // Whoever first binds the event to a GPU, by CAS from 0.
  Word32 is_replayed;            // Whoever captures one of its records in a GPU graph: 1.
  std::array<Word64, 2> device;  // Whoever set `device_kind`: that GPU's UUID.
  Word64 last_loss;              // Daemon: 1 + the ticket (see LogEntry) of the ring's latest loss.
  Word64 last_slot_wait;   // Recorders: the last position for which a stream waits for its slot.
  Word64 watchers;         // Whoever sets kWatched: their watcher_bit().
  Word64 refreshes_asked;  // A mirror's holders count these, and its relay says how far it has got.
  Word64 refreshes_done;

  // Written by every record, so kept away from the cache lines that waiters poll.
  Word64 write;  // Recorders, by CAS: the last position claimed. The daemon adds kNoMoreClaims.
  Word64 read;   // Recorders: the last position published, which is "the latest record".
  // A host recorder whose claim is about to clear kOnGpu: the position that had that flag.
  Word64 earlier_on_gpu;
  Word64 last_promise;  // Recorders: the last position that was claimed for a promise.
  // Each producer that leaves, at its client index modulo 24: a hash of itself and the base. It
  // shows all who have left this event, where `departure` shows only the last.
  std::array<Word32, 24> leavers;

  // Recorders: the last position completed on each slot. GPUs write and wait on these directly.
  std::array<Word64, kSlots> signals;
  // Whoever first looks at a slot of a marked ring, which is called settling it: the signal as it
  // stood before the break raised it. Inverted, so that zero can mean "not settled".
  std::array<Word64, kSlots> inverted_done;
};

// Only the lessee writes it, and the daemon acts on it only once the lessee is dead.
struct Ledger {
  Word32 ring;  // The index of the ring that the claims are on.
  Word32 reserved_a;
  Word64 reserved_b;
  // The recorder's last claim on each slot. It is written before the claim is made, so that a death
  // in between cannot leave a record that nobody owes.
  std::array<Word64, kSlots> claims;
};

// Waiter::kind
inline constexpr std::uint32_t kNoWaiter = 0;
inline constexpr std::uint32_t kHostWaiter = 1;
inline constexpr std::uint32_t kStreamWaiter = 2;

// Waiter::flags
inline constexpr std::uint32_t kOneOfSeveral = 1;  // Its process can go on without this record.
// The default deadline, which breaks the event only once nobody is left to make the record.
inline constexpr std::uint32_t kOnlyIfDeserted = 2;

// One wait, for `evring why` to show and for the daemon to enforce its deadline. Only the lessee
// writes it. The entry may outlast the wait, which is in progress only while the ring has this base
// and the record is pending. A wait with a deadline holds the ring for that long.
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

// A process as people know it. Only for display: nothing is decided by a pid.
struct Identity {
  Word32 pid;
  Word32 reserved;
  Label command;
  Label label;
};

// The text that goes with a ring's event. Most events have none, so the first writer reserves the
// page. `reason`, `culprit` and `origin` are the *report* of a break.
struct Notes {
  Name name;           // Daemon.
  Time named_at;       // Daemon. After a restart the older of two equal names wins.
  Label group;         // Creator.
  Label label;         // Any holder.
  Reason reason;       // Whoever set Ring::cause.
  Identity culprit;    // The same.
  Identity leaver;     // Daemon: the last producer to leave, copied before its Client is freed.
  Word64 leaver_of;    // Daemon: the value of Ring::departure that `leaver` belongs to.
  Word64 origin;       // Whoever set Ring::cause: a hash of the event on which the failure began.
  Label culprit_host;  // The same.
  std::array<Word64, 3> reserved;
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

// An entry of a circular log. Each write draws a *ticket*, the next value of a counter in the
// header, and goes to the entry at that ticket modulo the table's count. There are two logs:
//
//   journal   a step of a record or wait, by whoever drew the ticket. See journal.hpp.
//   losses    an event that had a record fail, by the daemon. See losses.hpp.
struct alignas(64) LogEntry {
  std::array<Word64, 7> words;
  Word64 checksum;  // A hash of the ticket and the words, so that a stale or torn entry shows.
};

// ---- Clients and leases -------------------------------------------------------------------------

// Client::life is how the daemon learns of a death, with no heartbeat. In order, it holds:
//
//   0                          the entry is free
//   kFirstTicket or more       daemon: reserved for the client that it gave this number to
//   a thread id|FUTEX_WAITERS  client, by CAS: attached. The word is that thread's robust futex
//   FUTEX_OWNER_DIED           kernel, at death or exec. The daemon cleans up, and then stores 0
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
  Word32 gate_bell;       // Futex. The daemon bumps it once it has shut the gates.
  // Client: a bit for each 64th of the table of rings in which it has ever held one.
  Word64 regions;
  Word32 producer_bell;  // Futex. Bumped by whoever joins it as a producer of an event.
  Word32 reserved;
  std::array<Word64, kGates> gates;  // The daemon stores; the client only uses CAS.
};

// The rings that have changed, of those that a client or the daemon watches. It is a circular log
// that any notifier writes to, and that its owner only reads.
struct alignas(64) Inbox {
  Word32 bell;                      // Futex. Bumped after each entry.
  Word32 next;                      // The next ticket.
  std::array<Word64, 128> entries;  // The inverted ticket above the ring's index.
};

// Block::lessee is kNoLessee, kDaemonLessee or a client's index + 1.
inline constexpr std::uint32_t kNoLessee = 0;
inline constexpr std::uint32_t kDaemonLessee = ~std::uint32_t{0};

// The lease on kBlockSize rings, ledgers or waiters.
struct Block {
  Word32 lessee;  // Daemon. It may take rings from a live lessee, and whatever is offered.
  // The lessee of ledgers or waiters that it can spare: its value in `lessee`. Either it or the
  // daemon ends the offer, by a CAS to 0, and whoever does so has the block.
  Word32 offered_by;
  Word64 attention;  // Clients: a bit for each ring that the daemon should look at.
};

// What can be leased.
enum class Resource : std::uint32_t { kRings, kLedgers, kWaiters };
inline constexpr std::array kResources = {Resource::kRings, Resource::kLedgers, Resource::kWaiters};

// ---- The header ---------------------------------------------------------------------------------

using ArenaId = std::array<std::uint64_t, 2>;  // Random.

// Where an array lies in the arena. `offset` and `stride` are in bytes.
struct Table {
  std::uint64_t offset;
  std::uint32_t stride;
  std::uint32_t count;
};

// The arena's format and tables. The daemon writes it once, before it shares the arena. The fields
// up to `creator_version` never move.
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
  Table losses;   // Optional: all zeros in an arena made by evringd 0.1.
  Table inboxes;  // The same. One for each client, and the last for the daemon.
  std::array<Table, 15> reserved_tables;
};

struct Header {
  Geometry geometry;
  alignas(64) Word32 doorbell;  // Futex. Clients bump it to wake the daemon.
  // Clients, after Block::attention: a bit for each 64th of the table of rings that has some.
  Word64 flagged_regions;
  alignas(64) Word32 activity;  // Futex. It stands in for all inboxes unless `all_leave_hints`.
  // No Waiter::break_at is earlier; 0 if there is none. A client that lowers it wakes the daemon.
  alignas(64) Time next_break_at;
  // Daemon: the blocks beyond these counts have never been leased, and have no pages.
  alignas(64) std::array<Word32, kResources.size()> blocks_used;
  alignas(64) Ledger daemon_ledger;  // Daemon: its claims for RecordEvent.
  alignas(64) Word32 is_journal_on;  // Daemon. Every record and wait reads it.
  Word32 has_gatekeeper;             // Daemon: 1 if it shuts gates, which evringd 0.1 did not.
  Word32 all_leave_hints;            // Daemon: 1 until it admits a client without kLeavesHints.
  alignas(64) Word64 journal_next;   // Any writer: the journal's next ticket.
  Word64 losses_next;                // Daemon: the next ticket of the log of losses.
};

}  // namespace evring::shm
