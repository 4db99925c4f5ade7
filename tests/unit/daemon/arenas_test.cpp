// A domain's care of its clients, rings and arenas.
#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>

#include "tests/support/process.hpp"
#include "tests/unit/daemon/logic.hpp"

namespace evring::daemon {
namespace {

using shm::Recorder;
using shm::Resource;

using Deadlines = Logic;
using Gates = Logic;
using Clients = Logic;
using Aborts = Logic;
using Orphans = Logic;
using Leasing = Logic;
using Adoption = Logic;
using IdleArenas = Logic;

TEST_F(Deadlines, EachWaitAheadBreaksItsEventOnTimeUnlessItsRecordCame) {
  FakeClient waiter(*domain_);
  const FakeEvent late = waiter.create();
  const FakeEvent soon = waiter.create();
  const FakeEvent served = waiter.create();
  waiter.wait_ahead(late, 1, now_, 2500ms);
  waiter.wait_ahead(soon, 7, now_, 250ms);
  waiter.wait_ahead(served, 1, now_, 100ms);
  events().record(served.handle(), 1);

  sleep_through(249ms);
  EXPECT_FALSE(soon.is_broken());
  sleep_through(1ms);
  EXPECT_REFUSED(events().query(soon.handle(), 7), EVRING_ABORTED, "break_after of 0.25 s");
  EXPECT_EQ(shm::report_of(soon.ring).culprit.pid, waiter.pid());
  EXPECT_GE(soon.signal(7), soon.base + 7);
  sleep_through(2249ms);
  EXPECT_FALSE(late.is_broken());
  sleep_through(1ms);
  EXPECT_TRUE(late.is_broken());
  EXPECT_FALSE(served.is_broken());
}

TEST_F(Deadlines, ADeadWaitersDeadlineDiesWithIt) {
  FakeClient owner(*domain_);
  FakeClient waiter(*domain_);
  const FakeEvent event = owner.create();
  waiter.hold(event);
  waiter.wait_ahead(event, 1, now_, 1s);
  waiter.die();
  advance(2s);  // One tick finds both the death and the deadline.
  sleep_through(2s);
  EXPECT_FALSE(event.is_broken());
}

TEST_F(Deadlines, OneThatPassedWithNoDaemonTakesEffectAtAdoption) {
  FakeClient waiter(*domain_);
  const FakeEvent event = waiter.create();
  waiter.wait_ahead(event, 1, now_, 1s);
  waiter.arena().header().next_break_at = 0;  // The daemon died while reading the waiters.
  now_ += 1h;
  restart();
  domain_->adopt(descriptor_of(waiter.arena()));
  advance(0s);
  EXPECT_TRUE(event.is_broken());
}

TEST_F(Deadlines, AnExplicitOneCoversTheHostAndARecordThatHasBeenMade) {
  FakeClient producer(*domain_);
  FakeClient waiter(*domain_);
  const FakeEvent event = producer.create();
  producer.produce(event);
  producer.record(event, Recorder::kHost);
  waiter.wait_ahead(event, 1, now_, 2s, 0, shm::kHostWaiter);
  sleep_through(2s);
  EXPECT_REFUSED(events().query(event.handle(), 1), EVRING_ABORTED,
                 "the host waited for record 1 for longer than its break_after of 2 s");
}

TEST_F(Gates, ABreakShutsThoseOfTheEventsHoldersAlone) {
  FakeClient waiter(*domain_);
  const FakeClient bystander(*domain_);
  const FakeClient host_only(*domain_);
  const FakeEvent event = waiter.create();
  host_only.hold(event);
  for (std::uint32_t gate = 0; gate < shm::kGates; ++gate) {
    waiter.slot().gates[gate] = bystander.slot().gates[gate] = shm::kGateOpen;
  }
  events().abort(event.handle(), {});
  for (std::uint32_t gate = 0; gate < shm::kGates; ++gate) {
    EXPECT_NE(waiter.slot().gates[gate], 0);
    EXPECT_LT(waiter.slot().gates[gate], shm::kFirstWaitNumber - 1);
    EXPECT_EQ(bystander.slot().gates[gate], shm::kGateOpen);
    EXPECT_EQ(host_only.slot().gates[gate], 0);
  }
  EXPECT_NE(waiter.slot().gate_bell, 0);
  EXPECT_EQ(bystander.slot().gate_bell, 0);
}

// The daemon dies at its first store to a client's slot, which must find the break still unseen.
TEST_F(Gates, AreShutBeforeAnySignalIsRaised) {
  FakeClient waiter(*domain_);
  const FakeEvent event = waiter.create();
  waiter.slot().gates[0] = shm::kGateOpen;
  const shm::Arena& daemons = *domain_->arenas().primary().memory;
  test::Process dying([&] {
    prctl(PR_SET_DUMPABLE, 0);
    std::signal(SIGSEGV, SIG_DFL);
    mprotect(&daemons.header(), daemons.table(Resource::kRings).offset, PROT_READ);
    events().abort(event.handle(), {});
    return 0;
  });
  ASSERT_NE(dying.wait(), 0);
  EXPECT_EQ(event.ring->phase, shm::kMarked);
  EXPECT_LT(event.signal(1), event.base + 1);

  restart();
  domain_->adopt(descriptor_of(waiter.arena()));
  advance(0s);
  EXPECT_LT(waiter.slot().gates[0], shm::kFirstWaitNumber - 1);
  EXPECT_GE(event.signal(1), event.base + 1);
}

TEST_F(Clients, AnUnusedTicketExpiresAndAUsedOneNever) {
  const FakeClient arrived(*domain_);
  for (std::uint32_t i = 1; i < kLimits.clients_per_domain; ++i) {
    domain_->attach(std::nullopt, {});
  }
  sleep_through(4s);
  EXPECT_REFUSED(domain_->attach(std::nullopt, {}), EVRING_QUOTA_EXCEEDED, "4 clients");
  const std::uint32_t old_ticket = arrived.arena().client(1).life;
  sleep_through(1s);
  EXPECT_EQ(domain_->status().clients, 1);
  const ClientTable::Admission next = domain_->attach(std::nullopt, {}).admission;
  EXPECT_EQ(next.client, 1);
  EXPECT_NE(next.ticket, old_ticket);
}

TEST_F(Clients, OnlyAnAttachedOneMayLease) {
  const AttachResult absent = domain_->attach(std::nullopt, {});
  for (const std::uint32_t client : {absent.admission.client, 3U, UINT32_MAX}) {
    EXPECT_REFUSED(domain_->lease(absent.arena, client, 0, 1), EVRING_INVALID_ARGUMENT,
                   "not attached");
  }
  EXPECT_REFUSED(FakeClient(*domain_).lease(Resource{3}, 1), EVRING_UNSUPPORTED, "resource 3");
}

TEST_F(Clients, ADeadOnesRingsAreLookedForWhereItSaysUnlessSomeLeaveNoHints) {
  FakeClient survivor(*domain_, shm::kLeavesHints);
  std::vector<FakeEvent> events;
  while (events.size() <= shm::kBlockSize) {
    events.push_back(survivor.create());
  }
  const FakeEvent& hinted = events.front();
  const FakeEvent& other = events.back();
  const auto is_other_found = [&](std::uint64_t features) {
    const FakeClient victim(*domain_, features);
    victim.hold(hinted);
    victim.hold(other);
    victim.slot().regions = victim.arena().region_of(hinted.ring.index() / shm::kBlockSize);
    victim.die();
    advance(1ms);
    EXPECT_FALSE(hinted.ring.holders().contains(victim.index()));
    return !other.ring.holders().contains(victim.index());
  };
  EXPECT_FALSE(is_other_found(shm::kLeavesHints));
  EXPECT_TRUE(is_other_found(0));
}

TEST_F(Aborts, ReachTheMembersOfAGroupThatAreFlaggedOrElseAll) {
  FakeClient client(*domain_, shm::kLeavesHints);
  const auto member = [&](bool is_flagged) {
    const FakeEvent event = client.create();
    event.ring->group = shm::hash_group("job");
    shm::write_labels(event.ring, {"job", ""});
    if (is_flagged) {
      shm::flag_for_daemon(event.ring);
    }
    return event;
  };
  const FakeEvent flagged = member(true);
  const FakeEvent unflagged = member(false);
  events().abort(member(true).handle(), {});
  EXPECT_TRUE(flagged.is_broken());
  EXPECT_FALSE(unflagged.is_broken());
  const FakeClient without_hints(*domain_);
  events().abort(member(true).handle(), {});
  EXPECT_TRUE(unflagged.is_broken());
}

TEST_F(Aborts, TheFirstGetsTimeToSayWhyButNotForEver) {
  FakeClient client(*domain_);
  const FakeEvent slow = client.create();
  const FakeEvent stopped = client.create();
  for (const FakeEvent& event : {slow, stopped}) {
    event.ring->cause = static_cast<std::uint32_t>(base::Code::kAborted);
    shm::request_break(event.ring, {base::Code::kAborted, "the second", {}});
    shm::wake_daemon(event.ring);
  }
  advance(0s);
  EXPECT_FALSE(slow.is_broken());
  shm::write_notes(slow.ring, shm::kHasReport,
                   [](shm::Notes& notes) { shm::store_text(notes.reason.words, "the first"); });
  shm::wake_daemon(slow.ring);
  advance(0s);
  EXPECT_REFUSED(events().query(slow.handle(), 1), EVRING_ABORTED, "the first");
  EXPECT_FALSE(stopped.is_broken());
  sleep_through(100ms);
  EXPECT_TRUE(stopped.is_broken());
}

TEST_F(Leasing, AnOfferedBlockGoesToAnotherClientOnlyWhenNoneIsLeft) {
  FakeClient hoarder(*domain_);
  FakeClient other(*domain_);
  const std::uint32_t offered = hoarder.lease(Resource::kLedgers, 1).front();
  shm::Ledger& ledger = hoarder.arena().ledger(offered * shm::kBlockSize);
  ledger.claims[0] = 7;
  shm::Word32& offer = hoarder.arena().block(Resource::kLedgers, offered).offered_by;
  offer = lessee_of(hoarder.index());
  for (std::uint32_t i = 1; i < other.arena().block_count(Resource::kLedgers); ++i) {
    ASSERT_NE(other.lease(Resource::kLedgers, 1).front(), offered);
  }
  EXPECT_EQ(other.lease(Resource::kLedgers, 1), std::vector{offered});
  EXPECT_EQ(offer, 0);
  EXPECT_EQ(ledger.claims[0], 0);
  EXPECT_REFUSED(other.lease(Resource::kLedgers, 1), EVRING_QUOTA_EXCEEDED, "recorders");
}

TEST_F(Orphans, BreakOnlyOnceTheirRecordsHaveFinished) {
  FakeClient producer(*domain_);
  FakeClient recorder(*domain_);
  const FakeEvent event = producer.create();
  producer.produce(event);
  recorder.hold(event);
  recorder.record(event, Recorder::kGpu);
  producer.die();
  sleep_through(10s);
  EXPECT_FALSE(event.is_broken());
  event.complete(1);
  sleep_through(100ms);
  EXPECT_TRUE(events().query(event.handle(), 1).completed);
  EXPECT_REFUSED(events().query(event.handle(), 2), EVRING_PRODUCER_LOST, "last producer died");
}

TEST_F(Orphans, AreSavedByANewProducer) {
  FakeClient first(*domain_);
  FakeClient second(*domain_);
  const FakeEvent event = first.create();
  first.produce(event);
  second.hold(event);
  second.record(event, Recorder::kGpu);
  first.die();
  advance(0s);
  second.produce(event);
  event.complete(1);
  sleep_through(2s);
  EXPECT_FALSE(event.is_broken());
}

TEST_F(Leasing, AHoarderLosesItsVacantRingsAndKeepsItsEvents) {
  FakeClient hoarder(*domain_);
  const FakeEvent hoarded = hoarder.create();
  hoarder.lease(Resource::kRings, UINT32_MAX);
  ASSERT_EQ(domain_->status().leased_rings, kLimits.events_per_domain);

  FakeClient needy(*domain_);
  for (std::uint32_t i = 1; i < kLimits.events_per_domain; ++i) {
    needy.create();
  }
  EXPECT_REFUSED(needy.create(), EVRING_QUOTA_EXCEEDED, "256 events");
  EXPECT_REFUSED(events().create("", {}), EVRING_QUOTA_EXCEEDED, "256 events");
  EXPECT_FALSE(events().get(hoarded.handle()).finished);
  hoarder.close(hoarded);
  EXPECT_EQ(events().create("", {}).handle.ring, hoarded.ring.index());
}

TEST_F(Leasing, ADeadClientsBlocksGoToTheNextWithNoNewMemory) {
  std::set<std::uint64_t> sizes;
  for (int generation = 0; generation < 20; ++generation) {
    FakeClient client(*domain_);
    const FakeEvent event = client.create();
    client.record(event, Recorder::kHost);
    client.wait_ahead(event, 2, now_, 1s);
    client.die();
    advance(0s);
    sizes.insert(domain_->status().memory_bytes);
  }
  EXPECT_EQ(sizes.size(), 1);
  EXPECT_EQ(domain_->status().leased_rings, 0);
}

TEST_F(Adoption, NoNameIsDeniedWhileArenasMayStillComeBack) {
  FakeClient old(*domain_);
  const FakeEvent event = old.create("name");
  restart({old.arena().id()});
  EXPECT_REFUSED(events().get("name"), EVRING_UNAVAILABLE, "restarted");
  EXPECT_REFUSED(events().create("name", {}), EVRING_UNAVAILABLE, "restarted");
  EXPECT_REFUSED(events().list({}, 10, ""), EVRING_UNAVAILABLE, "restarted");
  EXPECT_REFUSED(domain_->attach(std::nullopt, {}), EVRING_UNAVAILABLE, "restarted");
  advance(1s);
  EXPECT_REFUSED(events().get("name"), EVRING_NOT_FOUND, "name");
  EXPECT_REFUSED(events().get(event.handle()), EVRING_UNAVAILABLE, "handed arena");

  domain_->adopt(descriptor_of(old.arena()));
  domain_->adopt(descriptor_of(old.arena()));
  EXPECT_EQ(events().get("name").handle, event.handle());
  EXPECT_EQ(domain_->status().arenas, 1);
}

TEST_F(Adoption, TheOlderEventWinsAClashOfNamesWhicheverComesBackFirst) {
  FakeClient early(*domain_);
  const FakeEvent older = early.create("name");
  for (const bool older_is_back_first : {false, true}) {
    now_ += 1s;
    restart();
    FakeClient late(*domain_);
    const FakeEvent newer = late.create("name");
    if (older_is_back_first) {
      restart();
    }
    domain_->adopt(descriptor_of(early.arena()));
    domain_->adopt(descriptor_of(late.arena()));
    EXPECT_EQ(events().get("name").handle, older.handle());
    EXPECT_EQ(events().get(newer.handle()).name, "");
    EXPECT_EQ(events().record(newer.handle(), 0), 1);
    EXPECT_EQ(domain_->attach(std::nullopt, {}).arena, early.arena().id());
  }
}

TEST_F(Adoption, AnArenaThatIsRefusedIsNeitherReadNorForgotten) {
  const shm::Arena crowded = shm::Arena::create({.events = 64, .clients = 30'000});
  crowded.discard();
  crowded.header().geometry = crowded.geometry();
  const blkcnt_t blocks = blocks_allocated(crowded);
  stored_.insert(crowded.id());
  EXPECT_REFUSED(domain_->adopt(descriptor_of(crowded)), EVRING_QUOTA_EXCEEDED, "far larger");
  EXPECT_EQ(blocks_allocated(crowded), blocks);
  EXPECT_EQ(stored_, std::set{crowded.id()});
}

TEST_F(IdleArenas, OnlyTheOldestOutlivesItsUse) {
  FakeClient early(*domain_);
  restart();
  FakeClient late(*domain_);
  domain_->adopt(descriptor_of(early.arena()));
  early.die();
  sleep_through(60s);
  EXPECT_EQ(domain_->status().arenas, 2);
  EXPECT_FALSE(domain_->is_idle());
  late.die();
  sleep_through(25s);
  EXPECT_EQ(domain_->status().arenas, 2);
  EXPECT_TRUE(domain_->is_idle());
  sleep_through(10s);
  EXPECT_EQ(domain_->status().arenas, 1);
  EXPECT_EQ(stored_, std::set{early.arena().id()});
  EXPECT_LT(blocks_allocated(late.arena()), blocks_allocated(early.arena()));
}

TEST_F(IdleArenas, OneWithRetiredRingsStaysForLateHandlesAndIsRarelyLookedAt) {
  FakeClient recorder(*domain_);
  recorder.record(recorder.create(), Recorder::kGpu);
  recorder.die();
  sleep_through(1h);
  EXPECT_EQ(domain_->status().retired_rings, 1);
  EXPECT_TRUE(stored_.contains(recorder.arena().id()));
  EXPECT_LE(count_ticks(1h), 4 * 3600 / 30);
}

TEST_F(IdleArenas, GiveBackMemoryThatAnotherDomainNeeds) {
  Domain& other = add_domain(little_memory_);
  domain_ = &add_domain(little_memory_);
  FakeClient hog(*domain_);
  hog.lease(Resource::kRings, UINT32_MAX);
  EXPECT_REFUSED(other.events().create("", {}), EVRING_QUOTA_EXCEEDED, "memory_mib");
  hog.die();
  sleep_through(35s);
  EXPECT_NO_THROW(other.events().create("", {}));
}

}  // namespace
}  // namespace evring::daemon
