// Pins version 1 of the layout, so that a change which moves a field does not compile.
#include "shm/layout.hpp"

#include <evring/evring.h>

namespace evring::shm {

// Programs have these compiled in, through the inline queries at the end of evring.h.
static_assert(offsetof(Ring, phase) == EVRING_RING_PHASE &&
              offsetof(Ring, read) == EVRING_RING_READ &&
              offsetof(Ring, signals) == EVRING_RING_SIGNALS && kSlots == 32 && kIntact == 0);

static_assert(sizeof(Ring) == 768 && offsetof(Ring, wake) == 8 && offsetof(Ring, cause) == 16 &&
              offsetof(Ring, departure) == 20 && offsetof(Ring, daemon_holds) == 24 &&
              offsetof(Ring, notes) == 28 && offsetof(Ring, group) == 32 &&
              offsetof(Ring, lost_base) == 40 && offsetof(Ring, floor) == 48 &&
              offsetof(Ring, flags) == 56 && offsetof(Ring, creator_pid) == 60 &&
              offsetof(Ring, device_kind) == 64 && offsetof(Ring, is_replayed) == 68 &&
              offsetof(Ring, device) == 72 && offsetof(Ring, last_loss) == 88 &&
              offsetof(Ring, last_slot_wait) == 96 && offsetof(Ring, watchers) == 104 &&
              offsetof(Ring, refreshes_asked) == 112 && offsetof(Ring, write) == 128 &&
              offsetof(Ring, earlier_on_gpu) == 144 && offsetof(Ring, last_promise) == 152 &&
              offsetof(Ring, leavers) == 160 && offsetof(Ring, inverted_done) == 512);
static_assert(sizeof(Ledger) == 272 && offsetof(Ledger, claims) == 16);
static_assert(sizeof(Waiter) == 64 && offsetof(Waiter, ring) == 4 && offsetof(Waiter, base) == 8 &&
              offsetof(Waiter, position) == 16 && offsetof(Waiter, since) == 24 &&
              offsetof(Waiter, break_at) == 32 && offsetof(Waiter, version) == 40 &&
              offsetof(Waiter, flags) == 44);
static_assert(sizeof(Identity) == 136 && offsetof(Identity, command) == 8 &&
              offsetof(Identity, label) == 72);
static_assert(sizeof(Notes) == 1024 && offsetof(Notes, named_at) == 256 &&
              offsetof(Notes, group) == 264 && offsetof(Notes, label) == 328 &&
              offsetof(Notes, reason) == 392 && offsetof(Notes, culprit) == 648 &&
              offsetof(Notes, leaver) == 784 && offsetof(Notes, leaver_of) == 920 &&
              offsetof(Notes, origin) == 928 && offsetof(Notes, culprit_host) == 936);
static_assert(sizeof(Stamps) == 1024 && offsetof(Stamp, time) == 8 &&
              offsetof(Stamp, offset) == 16 && offsetof(Stamp, clock) == 24 &&
              offsetof(Stamp, error_ns) == 28);
static_assert(sizeof(LogEntry) == 64 && offsetof(LogEntry, checksum) == 56);
static_assert(sizeof(Client) == 256 && offsetof(Client, exited_cleanly) == 4 &&
              offsetof(Client, robust_link) == 8 && offsetof(Client, attached_at) == 16 &&
              offsetof(Client, identity) == 24 && offsetof(Client, pid_namespace) == 160 &&
              offsetof(Client, unshown_waits) == 168 && offsetof(Client, gate_bell) == 172 &&
              offsetof(Client, regions) == 176 && offsetof(Client, producer_bell) == 184 &&
              offsetof(Client, gates) == 192);
static_assert(sizeof(Inbox) == 1088 && offsetof(Inbox, next) == 4 && offsetof(Inbox, entries) == 8);
static_assert(sizeof(Block) == 16 && offsetof(Block, offered_by) == 4 &&
              offsetof(Block, attention) == 8);
static_assert(sizeof(Geometry) == 512 && offsetof(Geometry, layout_version) == 8 &&
              offsetof(Geometry, client_set_bytes) == 12 &&
              offsetof(Geometry, required_features) == 16 &&
              offsetof(Geometry, optional_features) == 24 && offsetof(Geometry, id) == 32 &&
              offsetof(Geometry, creator_version) == 48 && offsetof(Geometry, created_at) == 64 &&
              offsetof(Geometry, clients) == 80 && offsetof(Geometry, blocks) == 96 &&
              offsetof(Geometry, entries) == 144 && offsetof(Geometry, notes) == 192 &&
              offsetof(Geometry, stamps) == 208 && offsetof(Geometry, journal) == 224 &&
              offsetof(Geometry, losses) == 240 && offsetof(Geometry, inboxes) == 256);
static_assert(sizeof(Header) == 1216 && offsetof(Header, doorbell) == 512 &&
              offsetof(Header, flagged_regions) == 520 && offsetof(Header, activity) == 576 &&
              offsetof(Header, next_break_at) == 640 && offsetof(Header, blocks_used) == 704 &&
              offsetof(Header, daemon_ledger) == 768 && offsetof(Header, is_journal_on) == 1088 &&
              offsetof(Header, has_gatekeeper) == 1092 &&
              offsetof(Header, all_leave_hints) == 1096 && offsetof(Header, journal_next) == 1152 &&
              offsetof(Header, losses_next) == 1160);

}  // namespace evring::shm
