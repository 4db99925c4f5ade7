#include "shm/breaking.hpp"

#include <algorithm>

#include "base/checksum.hpp"
#include "base/futex.hpp"
#include "shm/tenancy.hpp"

namespace evring::shm {
namespace {

using base::Code;

// An event must be able to break when there is no memory left to say why.
void try_write_notes(const RingRef& ring, std::uint32_t part, const auto& write) noexcept {
  try {
    write_notes(ring, part, write);
  } catch (const std::exception&) {
    return;
  }
}

std::uint64_t hash_of_event(const RingRef& ring) noexcept {
  return base::checksum(
      std::array<std::uint64_t, 3>{ring.arena().id()[0], ring.index(), base_of(*ring)});
}

// The value for Ring::leavers. It is never 0, and differs for the next client with this index and
// for the ring's next event, so nobody has to clear it.
std::uint32_t leaver_mark(const RingRef& ring, std::uint32_t client) noexcept {
  const auto attached_at =
      static_cast<std::uint64_t>(ring.arena().client(client).attached_at.load());
  const std::array<std::uint64_t, 3> words = {client, attached_at, base_of(*ring)};
  return static_cast<std::uint32_t>(base::checksum(words) >> 32) | 1;
}

void write_report(const RingRef& ring, const Report& report) noexcept {
  const std::uint32_t has_host = report.culprit.host.empty() ? 0 : kHasCulpritHost;
  try_write_notes(ring, kHasReport | kHasOrigin | has_host, [&](Notes& notes) {
    store_text(notes.culprit_host.words, report.culprit.host);
    notes.origin.store(report.origin != 0 ? report.origin : hash_of_event(ring));
    store_text(notes.reason.words, report.reason);
    store(notes.culprit, report.culprit);
  });
}

// A close does not replace an earlier producer's loss, whose records would go missing in silence.
bool set_departure(Ring& ring, std::uint32_t departure) noexcept {
  std::uint32_t earlier = ring.departure.load();
  do {
    if (as_cause(earlier) == Code::kProducerLost && as_cause(departure) != Code::kProducerLost) {
      return false;
    }
    ring.notes.fetch_and(~kHasLeaver);
  } while (!ring.departure.compare_exchange_strong(earlier, departure));
  return true;
}

}  // namespace

Code as_cause(std::uint32_t untrusted) noexcept {
  const auto code = static_cast<Code>(untrusted % (1U << kLeaverShift));
  return base::is_break(code) ? code : Code::kAborted;
}

Report report_of(const RingRef& ring) {
  const Code cause = as_cause(ring->cause.load());
  const Notes* notes = notes_with(ring, kHasReport);
  if (notes == nullptr) {
    return {cause, "no reason was left", {}, hash_of_event(ring)};
  }
  ProcessInfo culprit = load(notes->culprit);
  if (notes_with(ring, kHasCulpritHost) != nullptr) {
    culprit.host = load_text(notes->culprit_host.words);
  }
  return {cause, load_text(notes->reason.words), std::move(culprit),
          notes_with(ring, kHasOrigin) != nullptr ? notes->origin.load() : hash_of_event(ring)};
}

std::string describe(const Report& report) {
  const bool is_known = report.culprit.pid != 0 || !report.culprit.host.empty();
  return report.reason + (is_known ? "; culprit: " + describe(report.culprit) : "");
}

BrokenError::BrokenError(Report report, const std::string& event, std::uint64_t sequence)
    : Error(report.cause, base::concat("record ", sequence, " of ", event,
                                       " will never complete: ", describe(report))),
      report_(std::move(report)),
      sequence_(sequence) {}

void fail_claim(const RingRef& ring, std::uint64_t base, Claim claim,
                std::uint64_t expected_sequence) {
  const std::uint64_t sequence = claim.position - base;
  if (claim.result == Claim::kBroken) {
    throw BrokenError(ring, sequence);
  }
  if (claim.result == Claim::kRingFull) {
    base::fail(base::Code::kRingFull, "record ", sequence,
               " cannot be made on the host while record ", sequence - kSlots, " is pending");
  }
  base::fail(base::Code::kInvalidArgument, "the next record is ", sequence, ", not the expected ",
             expected_sequence);
}

void request_break(const RingRef& ring, const Report& report) noexcept {
  std::uint32_t none = 0;
  if (ring->cause.compare_exchange_strong(none, static_cast<std::uint32_t>(report.cause))) {
    write_report(ring, report);
  }
}

void withdraw_producer(const RingRef& ring, std::uint32_t client, Code cause) noexcept {
  // The producer's bit is cleared last: if the client dies before that, the daemon does all this
  // again.
  if (cause != kNoDeparture) {
    ring->leavers[client % ring->leavers.size()].store(leaver_mark(ring, client));
    set_departure(*ring, static_cast<std::uint32_t>(cause) | client << kLeaverShift);
  }
  ring.producers().remove(client);
}

void note_departure(const RingRef& ring, const ProcessInfo& leaver, Code cause) noexcept {
  // With no client in it, copy_leaver_to_notes() keeps the note that is written here.
  const std::uint32_t departure = static_cast<std::uint32_t>(cause) | kNoClient << kLeaverShift;
  if (!set_departure(*ring, departure)) {
    return;
  }
  try_write_notes(ring, kHasLeaver, [&](Notes& notes) {
    store(notes.leaver, leaver);
    notes.leaver_of.store(departure);
  });
}

std::vector<std::uint32_t> leavers_of(const RingRef& ring) {
  std::vector<std::uint32_t> leavers;
  for (std::uint32_t client = 0; client < ring.arena().geometry().clients.count; ++client) {
    const std::uint32_t mark = ring->leavers[client % ring->leavers.size()].load();
    if (mark != 0 && mark == leaver_mark(ring, client)) {
      leavers.push_back(client);
    }
  }
  return leavers;
}

void flag_for_daemon(const RingRef& ring) noexcept {
  ring.arena()
      .block(Resource::kRings, ring.index() / kBlockSize)
      .attention.fetch_or(std::uint64_t{1} << ring.index() % kBlockSize);
  ring.arena().header().flagged_regions.fetch_or(ring.arena().region_of(ring.index() / kBlockSize));
}

void wake_daemon(const RingRef& ring) noexcept {
  flag_for_daemon(ring);
  base::futex_ring(ring.arena().header().doorbell);
}

void request_break_as_daemon(const RingRef& ring, const Report& report) noexcept {
  const std::uint32_t cause = static_cast<std::uint32_t>(report.cause) | kByDaemon;
  std::uint32_t first = 0;
  // If this cause is set already but has no report, an earlier daemon died between the two.
  if (ring->cause.compare_exchange_strong(first, cause) || (first == cause && !has_report(*ring))) {
    write_report(ring, report);
  }
}

void copy_leaver_to_notes(const RingRef& ring) noexcept {
  const std::uint32_t departure = ring->departure.load();
  const std::uint32_t client = departure >> kLeaverShift;
  const Notes* noted = notes_with(ring, kHasLeaver);
  if (client < ring.arena().geometry().clients.count &&
      (noted == nullptr || noted->leaver_of.load() != departure)) {
    try_write_notes(ring, kHasLeaver, [&](Notes& notes) {
      store(notes.leaver, load(ring.arena().client(client).identity));
      notes.leaver_of.store(departure);
    });
  }
}

Report departure_report(const RingRef& ring) {
  const Notes* notes = notes_with(ring, kHasLeaver);
  const ProcessInfo leaver = notes != nullptr ? load(notes->leaver) : ProcessInfo{};
  if (as_cause(ring->departure.load()) == Code::kProducerClosed) {
    return {Code::kProducerClosed, "its last producer closed it", leaver};
  }
  return {Code::kProducerLost, "its last producer died or failed", leaver};
}

void mark_broken(Ring& ring, std::uint64_t base) noexcept {
  const std::uint64_t last = position_in(ring.write.fetch_or(kNoMoreClaims));
  std::uint32_t intact = kIntact;
  ring.phase.compare_exchange_strong(intact, kMarked);
  for (std::uint32_t slot = 0; slot < kSlots; ++slot) {
    settle(ring, slot);
  }
  if (count_unfinished(ring, base, std::min(last, last_on_gpu(ring))) != 0) {
    ring.daemon_holds.fetch_or(kRetired);
  }
}

void shut_gates(Client& client) noexcept {
  bool is_any_in_use = false;
  for (Word64& gate : client.gates) {
    // A new value each time, or a client that looked before this mark could open the gate again.
    if (const std::uint64_t value = gate.load(); value != 0) {
      gate.store(value < kFirstWaitNumber - 2 ? value + 1 : 1);
      is_any_in_use = true;
    }
  }
  if (is_any_in_use) {
    base::futex_ring(client.gate_bell);
  }
}

SlotSet release_waiters(const RingRef& ring) noexcept {
  // First, so that whoever sees a stream run on also sees its fence fail.
  ring->phase.store(kReleased);
  const SlotSet landed = raise_signals(*ring);
  wake(ring, kSleeping | kWatched);
  return landed;
}

}  // namespace evring::shm
