#include "channel/roll.hpp"

#include <algorithm>

#include "channel/this_process.hpp"
#include "shm/ring.hpp"

namespace evring::channel {
namespace {

using shm::MemberState;
using shm::Side;
using shm::SlotState;
using shm::Standing;

Event new_life() {
  evring_event* life = nullptr;
  check(evring_event_create_hidden(&life));
  return Event(life);
}

std::optional<Fence> open_life(const evring_handle& handle) {
  evring_event* life = nullptr;
  const evring_status opened = evring_event_import(&handle, sizeof handle, nullptr, &life);
  check(opened == EVRING_UNAVAILABLE || opened == EVRING_QUOTA_EXCEEDED ? opened : EVRING_OK);
  const Event owned(life);
  return life != nullptr ? std::optional(Fence({life, 1})) : std::nullopt;
}

// EVRING_NOT_READY for as long as the member lives.
evring_status fate_of(const Roll::Present& member) noexcept {
  return member.life ? evring_fence_peek(member.life->native()) : EVRING_EXPIRED;
}

}  // namespace

void Roll::refresh() {
  for (bool has_reaped = true; std::exchange(has_reaped, false);) {
    if (const std::uint64_t changes = control_.header().member_changes.load();
        changes != changes_seen_) {
      for (const Side side : shm::kSides) {
        read(side);
      }
      changes_seen_ = changes;
    }
    for (const Side side : shm::kSides) {
      for (const Present& member : present_[side]) {
        if (const evring_status fate = fate_of(member); fate != EVRING_NOT_READY) [[unlikely]] {
          reap(side, member, fate);
          has_reaped = true;
        }
      }
    }
  }
}

void Roll::read(Side side) {
  shm::Word64& last_departure = control_.header().last_departure[side];
  std::vector<Present> present;
  std::vector<Departed> lost;
  for (std::uint32_t index = 0; index < control_.members_used(side);) {
    const MemberState state = state_of(side, index);
    const evring_handle life = load(control_.member(side, index).life);
    if (state_of(side, index).word != state.word) {
      continue;
    }
    if (state.kind() == Standing::kPresent) {
      present.push_back({index, state.number(), open_life(life)});
    } else if (state.kind() >= Standing::kClosed) {
      shm::raise_to(last_departure, state.word);
    }
    if (state.kind() == Standing::kLost) {
      lost.push_back({index, state});
    }
    ++index;
  }
  present_[side] = std::move(present);
  last_departure_[side] = {last_departure.load()};
  std::ranges::sort(lost, {}, [](const Departed& each) { return each.state.word; });
  lost_[side] = std::move(lost);
}

std::optional<Roll::Departure> Roll::desertion(Side side) const noexcept {
  if (!present_[side].empty()) {
    return std::nullopt;
  }
  return last_departure_[side].word != 0 ? Departure{side, last_departure_[side]}
                                         : desertion_by_undecided();
}

// Until a side has had a member, any of the undecided may become its first. So may a stranger, and
// then only a death says anything. A later close must not hide a loss.
std::optional<Roll::Departure> Roll::desertion_by_undecided() const noexcept {
  const MemberState last = last_departure_[shm::kUndecided];
  if (last.word == 0 || !present_[shm::kUndecided].empty() || !is_current()) {
    return std::nullopt;
  }
  const bool has_strangers = control_.header().has_strangers.load() != 0;
  const auto& lost = lost_[shm::kUndecided];
  const auto latest = std::find_if(lost.rbegin(), lost.rend(), [&](const Departed& each) {
    return !has_strangers || has_died(control_.member(shm::kUndecided, each.index));
  });
  if (latest != lost.rend()) {
    return Departure{shm::kUndecided, latest->state};
  }
  return has_strangers ? std::nullopt : std::optional(Departure{shm::kUndecided, last});
}

bool Roll::is_present(const Own& own) const noexcept {
  return state_of(own.side, own.index).word == MemberState::of(Standing::kPresent, own.ticket).word;
}

// Any number of processes may do this at once, and die or stop at any step.
void Roll::reap(Side side, const Present& member, evring_status cause) {
  shm::Member& entry = control_.member(side, member.index);
  const auto is_unreaped = [&] {
    return entry.state.load() == MemberState::of(Standing::kPresent, member.ticket).word;
  };
  end_met_expectations(entry.pid_namespace.load(), entry.pid.load());
  const bool may_still_run = cause == EVRING_ABORTED;
  control_.finish_publishing();
  for (std::uint32_t index = 0; index < control_.slots_used(); ++index) {
    shm::Slot& slot = control_.slot(index);
    const SlotState state = control_.state_of(index);
    if (side == shm::kReaders) {
      revoke(control_.access(member.index, index), slot, member.ticket, may_still_run);
    } else if (side == shm::kWriters &&
               (state.kind() == SlotState::kWriting || state.kind() == SlotState::kSealed) &&
               state.writer() == member.index && is_unreaped()) {
      revoke(slot.written, slot, member.ticket, may_still_run);
      control_.withdraw(index, state);
    }
  }
  const bool has_closed = cause == EVRING_PRODUCER_CLOSED || entry.has_closed.load() != 0;
  if (!has_closed && is_unreaped() && member.life &&
      evring_fence_inspect(member.life->native()) == cause &&
      evring_last_error()->culprit.pid != 0) {
    const evring_culprit& culprit = evring_last_error()->culprit;
    shm::store(entry.identity, {culprit.pid, culprit.command, culprit.label});
    entry.cause.store(cause);
  }
  depart(side, member, has_closed ? Standing::kClosed : Standing::kLost);
}

// A process that dies just after joining has yet to end them, and would be lost twice.
void Roll::end_met_expectations(std::uint64_t pid_namespace, std::uint32_t pid) {
  for (const Side side : {shm::kWriters, shm::kUndecided}) {
    for (const Present& member : present_[side]) {
      if (const shm::Member& entry = control_.member(side, member.index);
          entry.is_expected.load() != 0 && entry.pid.load() == pid &&
          entry.pid_namespace.load() == pid_namespace &&
          has_met(side, pid_namespace, static_cast<std::int32_t>(pid))) {
        depart(side, member, Standing::kVacant);
      }
    }
  }
}

void Roll::depart(Side side, const Present& member, Standing standing) {
  std::uint64_t present = MemberState::of(Standing::kPresent, member.ticket).word;
  control_.member(side, member.index)
      .state.compare_exchange_strong(present,
                                     MemberState::of(standing, control_.new_ticket()).word);
  ++control_.header().member_changes;
  control_.ring();
}

Roll::Own Roll::join(Side side) {
  Event life = new_life();
  life.declare_producer();
  evring_culprit self{};
  check(evring_own_identity(&self));
  const Present entered = enter(side, life, {self.pid, self.command, self.label}, false);
  ThisProcess::get().add(control_.member(side, entered.index));
  if (side == shm::kReaders) {
    // Only now, so that a writer that has missed this reader has published nothing that it awaits.
    const bool is_broadcast = control_.shape().mode == shm::ChannelMode::kBroadcast;
    control_.member(side, entered.index)
        .cursor.store(is_broadcast ? control_.finish_publishing().sequence() + 1 : 1);
    control_.ring();
  }
  return {side, entered.index, entered.ticket, self.pid, std::move(life)};
}

void Roll::leave(Own own, Standing standing) {
  shm::Member& entry = control_.member(own.side, own.index);
  ThisProcess::get().remove(entry);
  if (is_present(own)) {
    (standing == Standing::kLost ? entry.was_dropped : entry.has_closed).store(1);
  }
  // Whoever has died by now has left before this member.
  refresh();
  depart(own.side, {own.index, own.ticket, {}}, standing);
}

Roll::Present Roll::enter(Side side, const Event& life, const shm::ProcessInfo& who,
                          bool is_expected) {
  const ThisProcess& process = ThisProcess::get();
  const evring_handle handle = life.ipc_handle().native;
  for (;;) {
    refresh();
    const std::uint64_t ticket = control_.new_ticket();
    const std::optional<std::uint32_t> index = take_entry(side, ticket);
    if (!index) {
      continue;
    }
    shm::Member& entry = control_.member(side, *index);
    for (shm::Word32* word : {&entry.has_closed, &entry.was_dropped, &entry.was_told,
                              &entry.is_waiting, &entry.slots_held}) {
      word->store(0);
    }
    entry.ticket.store(ticket);
    entry.process.store(is_expected ? ticket : process.token());
    entry.pid_namespace.store(process.pid_namespace);
    entry.pid.store(is_expected ? who.pid : getpid());
    entry.is_expected.store(is_expected ? 1 : 0);
    entry.cursor.store(0);
    entry.cause.store(EVRING_PRODUCER_LOST);
    store(entry.life, handle);
    shm::store(entry.identity, who);
    if (std::uint64_t joining = MemberState::of(Standing::kJoining, ticket).word;
        entry.state.compare_exchange_strong(joining,
                                            MemberState::of(Standing::kPresent, ticket).word)) {
      ++control_.header().member_changes;
      control_.ring();
      return {*index, ticket, {}};
    }
  }
}

// A lost writer's entry is how readers learn of it, so those are reused last, and oldest first. So
// is that of a process that seems to have died while it joined. Nothing if another has been
// quicker.
std::optional<std::uint32_t> Roll::take_entry(Side side, std::uint64_t ticket) {
  std::optional<Departed> best;
  for (std::uint32_t index = 0; index < shm::kMaxMembers; ++index) {
    const MemberState state = state_of(side, index);
    if (state.kind() == Standing::kPresent || (side == shm::kReaders && !has_no_access(index))) {
      continue;
    }
    if (state.kind() != Standing::kJoining &&
        (state.kind() != Standing::kLost || side == shm::kReaders)) {
      best = {index, state};
      break;
    }
    best = best && best->state.number() < state.number() ? best : Departed{index, state};
  }
  if (!best) {
    base::fail(base::Code::kQuotaExceeded, control_.title(), " has its limit of ", shm::kMaxMembers,
               " ", noun_for(side), "s");
  }
  if (best->state.kind() >= Standing::kClosed) {
    shm::raise_to(control_.header().last_departure[side], best->state.word);
  }
  shm::raise_to(control_.header().members_used[side], best->index + 1);
  return control_.member(side, best->index)
                 .state.compare_exchange_strong(best->state.word,
                                                MemberState::of(Standing::kJoining, ticket).word)
             ? std::optional(best->index)
             : std::nullopt;
}

bool Roll::has_no_access(std::uint32_t reader) {
  Awaited ignored;
  for (std::uint32_t slot = 0; slot < control_.slots_used(); ++slot) {
    if (!settle(control_.access(reader, slot), control_.slot(slot), ignored)) {
      return false;
    }
  }
  return true;
}

// This and the process itself each make an entry and then look for the other's. So at least one of
// them ends the expectation.
void Roll::expect(Side side, std::int32_t pid) {
  const std::uint64_t here = ThisProcess::get().pid_namespace;
  if (pid > 0 && has_met(side, here, pid)) {
    return;
  }
  Event life = new_life();
  life.expect_producer(pid);
  const Present expected = enter(side, life, {pid, "", ""}, true);
  if (has_met(side, here, pid)) {
    depart(side, expected, Standing::kVacant);
  }
  refresh();  // This opens its life, which must stay open to tell how the process has ended.
}

// Whether the process has joined as a writer or, if it was expected as undecided, as a reader.
bool Roll::has_met(Side expected, std::uint64_t pid_namespace, std::int32_t pid) {
  const bool is_here = pid_namespace == ThisProcess::get().pid_namespace;
  const auto has_joined = [&](Side side) {
    for (std::uint32_t index = 0; index < control_.members_used(side); ++index) {
      const shm::Member& entry = control_.member(side, index);
      if (state_of(side, index).kind() < Standing::kPresent || entry.is_expected.load() != 0 ||
          entry.pid_namespace.load() != pid_namespace) {
        continue;
      }
      if (const auto other = static_cast<std::int32_t>(entry.pid.load());
          other == pid || (is_here && evring_is_or_started(pid, other))) {
        return true;
      }
    }
    return false;
  };
  return has_joined(shm::kWriters) || (expected == shm::kUndecided && has_joined(shm::kReaders));
}

void Roll::meet_expectations(Side side, Standing standing) {
  refresh();
  for (const Present& member : present_[side]) {
    const shm::Member& entry = control_.member(side, member.index);
    if (entry.is_expected.load() != 0 && member.life &&
        entry.pid_namespace.load() == ThisProcess::get().pid_namespace &&
        evring_is_or_started(static_cast<std::int32_t>(entry.pid.load()), getpid())) {
      depart(side, member, standing);
      // Relieves the process that stands in for this one.
      evring_event_declare_producer(member.life->native().event);
    }
  }
}

}  // namespace evring::channel
