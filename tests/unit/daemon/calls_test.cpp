// The calls that span time: lists in pages, waits and watches.
#include <map>

#include "tests/unit/daemon/logic.hpp"

namespace evring::daemon {
namespace {

using Lines = std::vector<std::string>;
using Lists = Logic;
using WaitCalls = Logic;
using WatchCalls = Logic;

Answer note_in(Lines& lines) {
  return {[&lines](const shm::Handle& record) {
            lines.push_back(base::concat("completed ", record.sequence));
          },
          [&lines](const base::Error& error) { lines.emplace_back(base::name_of(error.code())); }};
}

// It reads only when it is told to.
class Watcher : public WatchSink {
 public:
  Lines read() { return std::exchange(unread_, {}); }

  std::size_t backlog() override { return unread_.size(); }

  void send(Change change, const EventView& event, const std::string& /*domain*/) override {
    constexpr std::array kWords = {"", "existing", "created", "progressed", "broken", "deleted"};
    unread_.push_back(base::concat(kWords.at(static_cast<std::size_t>(change)), " ", event.name,
                                   " ", event.sequence));
  }

  void finish(const std::optional<base::Error>& error) override {
    unread_.emplace_back(error ? base::name_of(error->code()) : "end");
  }

 private:
  Lines unread_;
};

TEST_F(Lists, GiveEachEventOnceAcrossArenasWhateverThePageSize) {
  std::multiset<std::string> created;
  const auto create_some = [&](FakeClient& client, const std::string& prefix) {
    for (int i = 0; i < 70; ++i) {
      client.create(*created.insert(base::concat(prefix, i)));
      client.create(base::concat("unwanted/", prefix, i));
      client.close(client.create(base::concat(prefix, "closed")));
    }
  };
  FakeClient early(*domain_);
  create_some(early, "job/a");
  restart();
  FakeClient late(*domain_);
  create_some(late, "job/b");
  domain_->adopt(descriptor_of(early.arena()));

  for (const std::size_t size : {1, 7, 70, 140, 1000}) {
    std::multiset<std::string> listed;
    for (std::optional<Cursor> from = Cursor{}; from;) {
      const Page page = events().list(*from, size, "job/");
      ASSERT_EQ(page.items.size(), std::min(size, created.size() - listed.size()));
      for (const EventView& event : page.items) {
        listed.insert(event.name);
      }
      from = page.next;
    }
    EXPECT_EQ(listed, created);
  }
}

TEST_F(Lists, SkipNothingWhenListedEventsAreDeletedBetweenPages) {
  for (int i = 0; i < 100; ++i) {
    events().create("", {});
  }
  for (std::optional<Cursor> from = Cursor{}; from;) {
    const Page page = events().list(*from, 9, "");
    for (const EventView& event : page.items) {
      events().remove(event.handle);
    }
    from = page.next;
  }
  EXPECT_EQ(domain_->status().events, 0);
}

TEST_F(WaitCalls, EndOnceEachByTheirRecordTimeoutBreakOrDeletion) {
  Lines answers;
  events().create("a", {});
  events().create("b", {});
  events().wait(1, "a", 1, 1h, note_in(answers));
  events().wait(2, "a", 2, 300ms, note_in(answers));
  events().wait(3, "a", 2, base::Nanos::max(), note_in(answers));
  events().wait(4, "b", 1, 1h, note_in(answers));
  events().wait(5, "b", 1, 1h, note_in(answers));
  events().resolve_name(6, "c", 400ms, note_in(answers));

  events().record("a", 0);
  sleep_through(299ms);
  EXPECT_EQ(std::exchange(answers, {}), Lines{"completed 1"});
  sleep_through(101ms);
  EXPECT_EQ(std::exchange(answers, {}), (Lines{"Timeout", "NotFound"}));
  events().abort("a", {});
  advance(0s);
  EXPECT_EQ(std::exchange(answers, {}), Lines{"Aborted"});
  EXPECT_TRUE(events().cancel(5));
  events().remove("b");
  EXPECT_EQ(answers, Lines{"NotFound"});
  EXPECT_FALSE(events().cancel(4));
  EXPECT_EQ(events().open_calls(), 0);
}

TEST_F(WaitCalls, PollOnlyForAGpusRecord) {
  Lines answers;
  FakeClient recorder(*domain_);
  const FakeEvent event = recorder.create();
  events().wait(1, event.handle(), 1, 1h, note_in(answers));
  EXPECT_EQ(advance(0s), 1s);
  recorder.record(event, shm::Recorder::kGpu);
  shm::notify(event.ring);
  EXPECT_LT(advance(0s), 1ms);
  EXPECT_EQ(advance(60s), 10ms);
  event.complete(1);
  advance(10ms);
  EXPECT_EQ(answers, Lines{"completed 1"});
}

TEST_F(WatchCalls, LookWhenAnEventChangesAndOtherwiseOnceASecond) {
  Watcher watcher;
  events().create("a", {});
  events().watch(1, "a", "", watcher);
  sleep_through(2500ms);
  EXPECT_LE(count_ticks(100s), 200);
  const std::size_t before = watcher.backlog();
  events().record("a", 0);
  advance(0s);
  EXPECT_EQ(watcher.backlog(), before + 1);
}

TEST_F(WatchCalls, FollowOneEventToItsEndAndMergeItsRecords) {
  Watcher watcher;
  events().create("a", {});
  events().watch(1, "a", "", watcher);
  events().create("other", {});
  events().record("a", 0);
  events().record("a", 0);
  sleep_through(1s);
  events().abort("a", {});
  sleep_through(1s);
  EXPECT_EQ(watcher.read(), (Lines{"existing a 0", "progressed a 2", "broken a 2", "end"}));
  EXPECT_EQ(events().open_calls(), 0);
}

TEST_F(WatchCalls, ShowANameGoBeforeItComesAgain) {
  Watcher watcher;
  events().create("a", {});
  events().watch(1, std::nullopt, "", watcher);
  events().remove("a");
  events().create("a", {});
  sleep_through(1s);
  EXPECT_EQ(watcher.read(), (Lines{"existing a 0", "deleted a 0", "created a 0"}));
}

TEST_F(WatchCalls, ListFarMoreEventsThanTheirQueueAtTheReadersPace) {
  Lines expected;
  for (int i = 0; i < 50; ++i) {
    events().create(std::to_string(i), {});
    expected.push_back(base::concat("existing ", i, " 0"));
  }
  Watcher watcher;
  events().watch(1, std::nullopt, "", watcher);
  Lines seen;
  for (int turn = 0; turn < 50; ++turn) {
    sleep_through(1s);
    ASSERT_LE(watcher.backlog(), kLimits.watch_queue);
    std::ranges::copy(watcher.read(), std::back_inserter(seen));
  }
  EXPECT_EQ(seen, expected);
}

TEST_F(WatchCalls, DropAReaderThatFallsBehindAndNoOther) {
  Watcher slow;
  Watcher quick;
  events().watch(1, std::nullopt, "", slow);
  events().watch(2, std::nullopt, "", quick);
  for (int i = 0; i < 10; ++i) {
    events().create(std::to_string(i), {});
    EXPECT_EQ(quick.read(), Lines{base::concat("created ", i, " 0")});
  }
  EXPECT_EQ(slow.read(),
            (Lines{"created 0 0", "created 1 0", "created 2 0", "created 3 0", "QuotaExceeded"}));
  EXPECT_EQ(events().open_calls(), 1);
}

TEST_F(WatchCalls, ThatNobodyReadsShareABoundedQueue) {
  domain_ = &add_domain(memory_, {}, Limits{.events_per_domain = 256, .watch_queue = 200});
  for (int i = 0; i < 200; ++i) {
    events().create(std::to_string(i), {});
  }
  std::vector<Watcher> stalled(1000);
  for (CallId call = 0; call < stalled.size(); ++call) {
    events().watch(call, std::nullopt, "", stalled[call]);
  }
  sleep_through(100ms);
  std::size_t queued = 0;
  for (Watcher& watcher : stalled) {
    queued += watcher.backlog();
  }
  EXPECT_LT(queued, 16 * stalled.size());
  EXPECT_EQ(events().open_calls(), stalled.size());
}

TEST_F(WatchCalls, HoldNoRingOnceCancelled) {
  Watcher watcher;
  FakeClient client(*domain_);
  const FakeEvent event = client.create("a");
  events().watch(1, std::nullopt, "a", watcher);
  events().cancel(1);
  client.close(event);
  advance(0s);
  EXPECT_FALSE(shm::is_occupied(event.ring));
}

TEST_F(Logic, NamesLeadToTheirEventsWhileTheIndexGrowsAndRingsAreReused) {
  std::map<std::string, shm::Handle> named;
  for (int i = 0; i < 600; ++i) {
    const std::string name = std::to_string(i);
    named[name] = events().create(name, {}).handle;
    if (const std::string older = std::to_string(i - 5); i >= 5 && i % 4 != 0) {
      events().remove(older);
      named.erase(older);
    }
  }
  for (int i = 0; i < 600; ++i) {
    const auto event = events().names().find(std::to_string(i));
    ASSERT_EQ(event.has_value(), named.contains(std::to_string(i))) << i;
    EXPECT_TRUE(!event || event->handle() == named.at(std::to_string(i))) << i;
  }
  EXPECT_EQ(domain_->status().names, named.size());
}

TEST_F(Logic, NamesThatNobodyLooksUpAgainDoNotPileUp) {
  FakeClient client(*domain_);
  for (int i = 0; i < 2000; ++i) {
    client.close(client.create(std::to_string(i)));
  }
  EXPECT_LE(domain_->arenas().primary().rings_by_name_hash.size(), kLimits.events_per_domain);
}

}  // namespace
}  // namespace evring::daemon
