// Who waits for whom, with clients played by hand.
#include <map>

#include "tests/unit/daemon/logic.hpp"

namespace evring::daemon {
namespace {

using Pids = std::vector<std::int32_t>;

class Inspection : public Logic {
 protected:
  Inspector& inspector() { return domain_->inspector(); }

  void wait(FakeClient& client, const FakeEvent& event, std::uint64_t sequence) {
    client.hold(event);
    client.wait_ahead(event, sequence, now_, 1h);
  }

  std::vector<WaitView> waits() { return inspector().list_waits({}, 100).items; }

  static Pids blame(const WaitView& wait) {
    Pids pids;
    for (const ClientView& client : wait.owed_by) {
      pids.push_back(client.process.pid);
    }
    return pids;
  }

  AbortResult abort(const std::vector<std::string>& clients) {
    return inspector().abort_clients(clients, {base::Code::kAborted, "cut off", {}});
  }
};

TEST_F(Inspection, ARecordIsOwedByItsRecorderAloneUntilItCompletes) {
  FakeClient first(*domain_);
  FakeClient second(*domain_);
  FakeClient waiter(*domain_);
  const FakeEvent event = first.create("job");
  first.produce(event);
  second.hold(event);
  first.record(event, shm::Recorder::kGpu);
  second.record(event, shm::Recorder::kGpu);
  wait(waiter, event, 2);
  advance(3s);

  const WaitView wait = waits().at(0);
  EXPECT_EQ(wait.kind, WaitKind::kStream);
  EXPECT_EQ(wait.waiter.process.pid, waiter.pid());
  EXPECT_EQ(wait.event.name, "job");
  EXPECT_EQ(wait.sequence, 2);
  EXPECT_EQ(wait.waited, 3s);
  EXPECT_EQ(wait.breaks_in, 1h - 3s);
  EXPECT_EQ(wait.role, Role::kRecorder);
  EXPECT_EQ(blame(wait), Pids{second.pid()});

  event.complete(2);
  EXPECT_TRUE(waits().empty());
}

TEST_F(Inspection, ARecorderIsFoundAfterItHasClaimedTheSlotAgain) {
  FakeClient recorder(*domain_);
  FakeClient waiter(*domain_);
  const FakeEvent event = recorder.create();
  shm::Ledger& ledger =
      recorder.arena().ledger(recorder.lease(shm::Resource::kLedgers, 1).front() * shm::kBlockSize);
  shm::assign(ledger, event.ring.index());
  for (std::uint32_t i = 0; i <= shm::kSlots; ++i) {
    shm::claim(*event.ring, event.base, ledger, shm::Recorder::kGpu);
  }
  wait(waiter, event, 1);
  EXPECT_EQ(blame(waits().at(0)), Pids{recorder.pid()});
}

TEST_F(Inspection, AFutureRecordIsOwedByTheProducersOrElseByHoldersThatDoNotWait) {
  FakeClient writer(*domain_);
  FakeClient bystander(*domain_);
  FakeClient reader(*domain_);
  FakeClient other_reader(*domain_);
  const FakeEvent event = writer.create();
  bystander.hold(event);
  wait(reader, event, 1);
  wait(other_reader, event, 2);
  EXPECT_EQ(waits().at(0).role, Role::kHolder);
  EXPECT_EQ(blame(waits().at(0)), (Pids{writer.pid(), bystander.pid()}));

  writer.produce(event);
  EXPECT_EQ(waits().at(0).role, Role::kProducer);
  EXPECT_EQ(blame(waits().at(0)), Pids{writer.pid()});
}

TEST_F(Inspection, ALongListOfDebtorsIsCutAndCounted) {
  domain_ = &add_domain(memory_, {}, Limits{.events_per_domain = 256, .clients_per_domain = 16});
  FakeClient waiter(*domain_);
  const FakeEvent event = waiter.create();
  for (int i = 0; i < 11; ++i) {
    FakeClient(*domain_).hold(event);
  }
  wait(waiter, event, 1);
  EXPECT_EQ(waits().at(0).owed_by.size(), 8);
  EXPECT_EQ(waits().at(0).owed_by_others, 3);
}

TEST_F(Inspection, EntriesThatHaveOutlastedTheirWaitsAreNotListed) {
  FakeClient waiter(*domain_);
  FakeClient dead(*domain_);
  const FakeEvent broken = waiter.create();
  const FakeEvent reused = waiter.create();
  wait(waiter, broken, 1);
  wait(waiter, reused, 9);
  wait(dead, waiter.create(), 1);
  ASSERT_EQ(waits().size(), 3);

  events().abort(broken.handle(), {});
  ASSERT_TRUE(shm::try_create(reused.ring, 0, {}));
  dead.die();
  EXPECT_TRUE(waits().empty());
}

TEST_F(Inspection, PagesCoverCallsAndEntriesOnce) {
  FakeClient client(*domain_);
  const FakeEvent event = client.create();
  const Answer unheard{[](const shm::Handle&) {}, [](const base::Error&) {}};
  for (std::uint64_t sequence = 1; sequence <= 70; ++sequence) {
    wait(client, event, sequence);
    events().wait(sequence, event.handle(), 70 + sequence, 1h, unheard, {7, "curl", ""});
  }
  events().resolve_name(71, "late", 1h, unheard);

  std::map<std::uint64_t, WaitKind> seen;
  for (std::optional<Cursor> from = Cursor{}; from;) {
    const Page page = inspector().list_waits(*from, 9);
    for (const WaitView& wait : page.items) {
      EXPECT_TRUE(seen.emplace(wait.sequence, wait.kind).second);
    }
    from = page.next;
  }
  EXPECT_EQ(seen.size(), 141);
  EXPECT_EQ(seen[0], WaitKind::kName);
  EXPECT_EQ(seen[70], WaitKind::kStream);
  EXPECT_EQ(seen[71], WaitKind::kCall);
}

TEST_F(Inspection, ASeriesOfCallsForANameIsOneWait) {
  const Answer unheard{[](const shm::Handle&) {}, [](const base::Error&) {}};
  const shm::ProcessInfo process{7, "python", ""};
  events().resolve_name(1, "late", 100ms, unheard, {process, 0s, true});
  sleep_through(110ms);
  EXPECT_EQ(events().open_calls(), 0);
  EXPECT_EQ(waits().at(0).waited, 110ms);

  events().resolve_name(2, "late", 100ms, unheard, {process, 110ms, true});
  advance(50ms);
  ASSERT_EQ(waits().size(), 1);
  EXPECT_EQ(waits().at(0).waited, 160ms);
  EXPECT_EQ(waits().at(0).waiter.process.pid, 7);
  sleep_through(1s);
  EXPECT_TRUE(waits().empty());
}

TEST_F(Inspection, UnshownWaitsAreReportedAndNotLeftToTheSlotsNextClient) {
  const FakeClient crowded(*domain_);
  crowded.slot().unshown_waits = 3;
  EXPECT_EQ(abort({std::to_string(crowded.pid())}).incomplete.at(0).unshown_waits, 3);
  crowded.die();
  advance(1s);
  const FakeClient heir(*domain_);
  ASSERT_EQ(heir.pid(), crowded.pid());
  EXPECT_TRUE(abort({std::to_string(heir.pid())}).incomplete.empty());
}

TEST_F(Inspection, ClientsComeWithWhatTheyHoldOweAndWaitFor) {
  const FakeClient idle(*domain_);
  FakeClient busy(*domain_);
  const FakeEvent owed = busy.create();
  busy.record(owed, shm::Recorder::kHost);
  busy.record(owed, shm::Recorder::kHost);
  busy.produce(busy.create());
  wait(busy, busy.create(), 1);

  const Page first = inspector().list_clients({}, 1);
  EXPECT_EQ(first.items.at(0).activity->held_events, 0);
  const Page second = inspector().list_clients(first.next.value(), 1);
  EXPECT_FALSE(second.next);
  const auto [held, produced, owes, waiting] = second.items.at(0).activity.value();
  EXPECT_EQ((std::vector{held, produced, owes, waiting}), (std::vector<std::uint64_t>{3, 1, 1, 1}));
}

TEST_F(Inspection, AbortingAClientSparesTheEventsThatItOnlyHolds) {
  FakeClient stuck(*domain_);
  FakeClient other(*domain_);
  const std::array tied = {stuck.create("owed"), stuck.create(), stuck.create(), stuck.create()};
  stuck.record(tied[0], shm::Recorder::kHost);
  stuck.produce(tied[1]);
  wait(stuck, tied[2], 1);
  wait(other, tied[3], 1);
  const FakeEvent held = other.create();
  stuck.hold(held);
  other.produce(held);
  wait(other, held, 1);

  EXPECT_REFUSED(abort({std::to_string(stuck.pid()), "9"}), EVRING_NOT_FOUND, "\"9\"");
  EXPECT_REFUSED(abort({}), EVRING_INVALID_ARGUMENT, "no client");
  EXPECT_TRUE(std::ranges::none_of(tied, &FakeEvent::is_broken));

  const AbortResult broken = abort({std::to_string(stuck.pid())});
  EXPECT_EQ(broken.events.size(), tied.size());
  EXPECT_EQ(broken.events.at(0).name, "owed");
  EXPECT_TRUE(std::ranges::all_of(tied, &FakeEvent::is_broken));
  EXPECT_FALSE(held.is_broken());
}

TEST_F(Inspection, AnIdOutlivesTheDaemonButNotItsClient) {
  const FakeClient first(*domain_);
  const auto only_id = [this] { return inspector().list_clients({}, 1).items.at(0).id; };
  const std::string id = only_id();
  restart();
  domain_->adopt(descriptor_of(first.arena()));
  EXPECT_EQ(only_id(), id);

  first.die();
  advance(1s);
  const FakeClient heir(*domain_);
  EXPECT_TRUE(only_id().starts_with("c0-"));
  EXPECT_REFUSED(abort({id}), EVRING_NOT_FOUND, id);
}

TEST_F(Inspection, APageOfEventsLooksAtOnlySoManyRings) {
  MemoryBudget plenty(256 << 20);
  Domain& domain = add_domain(plenty, {}, Limits{.events_per_domain = 40'960});
  FakeClient client(domain);
  while (domain.arenas().primary().leases.rings() <= 32'768) {
    client.lease(shm::Resource::kRings, 64);
  }
  client.create("last");
  const Page first = domain.events().list({}, 10, "");
  EXPECT_TRUE(first.items.empty());
  EXPECT_EQ(domain.events().list(first.next.value(), 10, "").items.at(0).name, "last");
  domains_.pop_back();  // Before its budget.
}

TEST_F(Inspection, LookingKeepsNoArenaInUse) {
  FakeClient client(*domain_);
  client.record(client.create(), shm::Recorder::kGpu);
  client.die();
  advance(1s);
  ASSERT_EQ(domain_->status().retired_rings, 1);
  for (int second = 0; second < 40; ++second) {
    domain_->status();
    events().list({}, 10, "");
    waits();
    advance(1s);
  }
  EXPECT_TRUE(domain_->is_idle());
}

}  // namespace
}  // namespace evring::daemon
