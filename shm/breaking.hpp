// Breaking an event. Any holder may ask; the daemon marks the ring and then releases its waiters.
// Every step may be repeated, so a new daemon finishes what the last one began.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "shm/arena.hpp"
#include "shm/notes.hpp"
#include "shm/retirement.hpp"
#include "shm/ring.hpp"

namespace evring::shm {

// Why an event broke, and who is to blame.
struct Report {
  base::Code cause = base::Code::kAborted;
  std::string reason;
  ProcessInfo culprit;
  // The same on every event that one failure has spread to. A new report leaves it 0.
  std::uint64_t origin = 0;
};

// "its last producer died; culprit: pid 12 (python, rank 3)"
std::string describe(const Report& report);

// The cause in a word of the arena, or kAborted if it holds none.
base::Code as_cause(std::uint32_t untrusted) noexcept;

// Why an event broke, or is about to.
Report report_of(const RingRef& ring);

// The error for a record that failed, or was refused, because its event broke.
class BrokenError : public base::Error {
 public:
  BrokenError(const RingRef& ring, std::uint64_t sequence)
      : BrokenError(report_of(ring), describe(ring), sequence) {}
  BrokenError(const std::string& message, Report report, std::uint64_t sequence)
      : Error(report.cause, message), report_(std::move(report)), sequence_(sequence) {}

  [[nodiscard]] const Report& report() const noexcept { return report_; }
  [[nodiscard]] std::uint64_t sequence() const noexcept { return sequence_; }

 private:
  BrokenError(Report report, const std::string& event, std::uint64_t sequence);

  Report report_;
  std::uint64_t sequence_;
};

// Throws the error for a claim that was refused.
[[noreturn]] void fail_claim(const RingRef& ring, std::uint64_t base, Claim claim,
                             std::uint64_t expected_sequence);

// ---- Any holder ---------------------------------------------------------------------------------

// Asks for the event to be broken, which the daemon will do. Of several reports the first stands.
void request_break(const RingRef& ring, const Report& report) noexcept;

// Takes a client out of the event's producers. If it was the last, the event breaks with `cause`.
void withdraw_producer(const RingRef& ring, std::uint32_t client, base::Code cause) noexcept;

// The `cause` for a stand-in: a client that was a producer only on behalf of another process that
// was expected to become one. Its withdrawal must not be taken for that process's.
inline constexpr base::Code kNoDeparture = base::Code::kOk;

// Notes the departure of a process that was expected to produce, and ended without being a client.
// Its stand-in calls this first, and then withdraws.
void note_departure(const RingRef& ring, const ProcessInfo& leaver, base::Code cause) noexcept;

// The clients that have left the event's producers and whose indices no new client has taken. It
// may miss those with an older library, and one of two whose indices share a place in
// Ring::leavers.
std::vector<std::uint32_t> leavers_of(const RingRef& ring);

// Throws kInvalidArgument for a mirror, a buffer or a channel.
inline void require_recordable(const RingRef& ring) {
  if (const std::uint32_t flags = ring->flags.load(); (flags & kTakesNoRecords) != 0) [[unlikely]] {
    base::fail(base::Code::kInvalidArgument, describe(ring),
               (flags & kIsMirror) != 0 ? " is on another host, and can be recorded on only there"
                                        : " takes no records");
  }
}

// Has the daemon look at the ring, after any of the above.
void wake_daemon(const RingRef& ring) noexcept;

// Has it look when it next looks at any, and at the latest before it breaks a group.
void flag_for_daemon(const RingRef& ring) noexcept;

// ---- The daemon ---------------------------------------------------------------------------------

// As request_break(), but it also writes the report if the last daemon died before it could.
void request_break_as_daemon(const RingRef& ring, const Report& report) noexcept;

inline bool has_report(const Ring& ring) noexcept { return (ring.notes.load() & kHasReport) != 0; }

// Saves the identity of the last producer to leave. Call it before that client's entry is freed.
void copy_leaver_to_notes(const RingRef& ring) noexcept;

// The report for an event whose last producer has left.
Report departure_report(const RingRef& ring);

// Stops new records and fixes the outcome of every record, so that no later write can count.
// Retires the ring if a GPU may still write to it (retirement.hpp).
// log_loss() comes next (losses.hpp).
void mark_broken(Ring& ring, std::uint64_t base) noexcept;

// Holds the client's streams behind their waits until it has seen which of those have failed. Call
// it for each holder of a marked ring before release_waiters().
void shut_gates(Client& client) noexcept;

// Lets every waiter of a marked ring go, on the host and on GPUs. Should the daemon die halfway,
// its kPinned stays behind, which keeps the ring and tells the next daemon to do this again.
// Returns what raise_signals() has found.
SlotSet release_waiters(const RingRef& ring) noexcept;

}  // namespace evring::shm
