#include <evring/v1/trace_service.pb.h>

#include <random>

#include "client/control/grpc_call.hpp"
#include "shm/journal.hpp"
#include "tests/integration/daemon/users.hpp"
#include "tests/integration/trace/tracer.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/raw_client.hpp"

namespace evring::test {
namespace {

using namespace std::chrono_literals;

void record_on(const std::string& name, int count) {
  in_child([&] {
    Event event({.label = name});
    for (int i = 0; i < count; ++i) {
      event.record(kHost);
    }
  });
}

std::uint64_t number_in(const std::string& summary, const std::string& key) {
  return std::stoull(json_value(summary, key));
}

class Trace : public testing::Test {
 protected:
  [[nodiscard]] bool comes_to_have_waiters(int count) const {
    return eventually([&] {
      return call<v1::ListWaitsResponse>(daemon_.socket(), "ListWaits", v1::ListWaitsRequest())
                 .waits_size() == count;
    });
  }

  SharedDaemon daemon_;
};

TEST_F(Trace, StalledReadersCostTheDaemonAFewMegabytesEach) {
  if (!kMemoryIsMeasurable) {
    GTEST_SKIP() << "the sanitizer holds freed memory back";
  }
  std::array<Tracer, 3> stalled;
  for (Tracer& tracer : stalled) {
    tracer.process().suspend();
  }
  const std::int64_t before = memory_kib(daemon_.pid(), "RssAnon");
  in_child([] {
    // More events than a batch has steps, so that each step brings its event's name.
    constexpr int kEvents = 2100;
    std::vector<Event> events;
    events.reserve(kEvents);
    for (int i = 0; i < kEvents; ++i) {
      events.emplace_back(EventOptions{.name = std::to_string(i) + std::string(250, 'x')});
    }
    for (int round = 0; round < 30; ++round) {
      for (Event& event : events) {
        event.record(kHost);
      }
    }
  });
  output_of(Tracer({"--duration", "0.01"}).finish());  // It ends once the daemon has caught up.
  EXPECT_LT(memory_kib(daemon_.pid(), "RssAnon") - before, 36 << 10);
}

TEST_F(Trace, HasATrackForEachProcessAndAnArrowFromARecordToEachWaiter) {
  Tracer tracer;
  Child producer([](Channel& parent) {
    set_label("producer");
    Event event({.name = "batch"});
    Promise first = event.begin();
    Promise second = event.begin();
    parent.notify();
    parent.await();
    first.complete();
    second.complete();
    event.record(kHost);
    parent.notify();
    parent.await();
  });
  producer.await();
  in_child([] {
    set_label("impatient");
    EXPECT_REFUSED(Event::open("batch").fence(1).synchronize(1ms), EVRING_TIMEOUT, "");
  });
  const auto consume = [](const char* label, std::uint64_t sequence) {
    set_label(label);
    Event::open("batch").fence(sequence).synchronize();
  };
  Child one([&] { consume("one", 1); });
  Child two([&] { consume("two", 1); });
  Child early([&] { consume("early", 3); });
  ASSERT_TRUE(comes_to_have_waiters(3));
  producer.notify();
  producer.await();
  for (Child* consumer : {&one, &two, &early}) {
    consumer->join();
  }
  const std::string summary = tracer.interrupt();
  EXPECT_TRUE(has(summary, R"("processes":5,"records":3,"waits":4,"arrows":3,"dropped":"0")"));

  const TraceFile file(tracer.path());
  EXPECT_TRUE(has(file.statement(), "nothing was dropped"));
  const Slice& first = file.only("producer (", "record batch", 1);
  const Slice& second = file.only("producer (", "record batch", 2);
  const Slice& third = file.only("producer (", "record batch", 3);
  const Slice& wait = file.only("one (", "wait batch", 1);
  EXPECT_EQ(first.track, base::concat("thread ", producer.pid()));
  EXPECT_TRUE(std::ranges::is_sorted(
      std::array{first.begin, second.begin, wait.begin, first.end, second.end, third.begin}));
  EXPECT_LE(first.end, wait.end);
  EXPECT_EQ(first.arguments.at("end"), "completed");
  EXPECT_EQ(file.waiters_of(first), (std::set{&wait, &file.only("two (", "wait batch", 1)}));
  EXPECT_TRUE(second.arrows_to.empty());
  EXPECT_EQ(file.waiters_of(third), std::set{&file.only("early (", "wait batch", 3)});
  EXPECT_EQ(file.only("impatient (", "wait batch", 1).arguments.at("end"), "gave up");
}

TEST_F(Trace, ShowsWhoseDeathFailedAWaitAndWhatWasLeftUnfinished) {
  Tracer tracer;
  const auto owe = [](const char* name) {
    return [name](Channel& parent) {
      set_label(name);
      const Promise promise = Event({.name = name}).begin();
      parent.notify();
      sleep_until_killed();
    };
  };
  Child doomed(owe("doomed"));
  Child slow(owe("slow"));
  doomed.await();
  slow.await();
  Child waiter([](Channel& parent) {
    set_label("waiter");
    const Event event = Event::open("doomed");
    EXPECT_REFUSED(event.synchronize(), EVRING_PRODUCER_LOST, "");
    parent.notify();
    Event::open("slow").synchronize();
  });
  ASSERT_TRUE(comes_to_have_waiters(1));
  doomed.kill();
  waiter.await();
  ASSERT_TRUE(comes_to_have_waiters(1));
  tracer.interrupt();
  waiter.kill();

  const TraceFile file(tracer.path());
  const Slice& wait = file.only("waiter", "wait doomed (failed)", 1);
  EXPECT_EQ(file.waiters_of(file.only("doomed", "record doomed (failed)", 1)), std::set{&wait});
  EXPECT_TRUE(has(wait.arguments.at("failure"), "ProducerLost"));
  EXPECT_TRUE(has(wait.arguments.at("culprit"), std::to_string(doomed.pid())));
  EXPECT_EQ(file.only("slow", "record slow", 1).arguments.at("end"), "unfinished");
  EXPECT_EQ(file.only("waiter", "wait slow", 1).arguments.at("end"), "unfinished");
}

TEST_F(Trace, ShowsARecordFromTheCommandLineAsTheDaemons) {
  daemon_.create("go");
  Tracer tracer;
  output_of(cli({"record", "go"}));
  in_child([] { Event::open("go").synchronize(); });
  tracer.interrupt();
  EXPECT_EQ(TraceFile(tracer.path()).only("evringd", "record go", 1).arrows_to.size(), 1);
}

TEST_F(Trace, EndsByItselfAfterItsDurationAndLeavesOutWhatCameBefore) {
  record_on("before", 3);
  Tracer tracer({"--duration", "0.05"});
  const std::string summary = output_of(tracer.finish());
  EXPECT_EQ(number_in(summary, "records"), 0);
  EXPECT_GE(std::stod(json_value(summary, "seconds")), 0.05);
  EXPECT_EQ(TraceFile(tracer.path()).slices.size(), 1);
}

TEST_F(Trace, OutlastsAHangUpUnderNohup) {
  const std::string path = daemon_.dir() / "trace";
  Command tracer(Words{"nohup"} +
                 cli_words({"trace", "--json", "--output", path, "--duration", "0.5"}));
  ASSERT_TRUE(eventually([&] { return !tracer.err().empty(); }));
  tracer.process().send_signal(SIGHUP);
  EXPECT_GE(std::stod(json_value(output_of(tracer.finish()), "seconds")), 0.5);
}

TEST_F(Trace, KeepsItsSummaryOutOfATraceOnStandardOutput) {
  const std::string path = daemon_.dir() / "trace";
  const CommandResult result =
      run_command(Words{"sh", "-c", R"("$@" | cat >"$0")", path} +
                  cli_words({"trace", "--duration", "0", "--output", "/dev/stdout"}));
  EXPECT_TRUE(exits(result, 0, "Wrote /dev/stdout"));
  EXPECT_TRUE(has(TraceFile(path).statement(), "nothing was dropped"));
}

TEST_F(Trace, IsOnUntilTheLastOfSeveralTracersHasLeftOrDied) {
  const shm::Arena arena = fetch_arena(daemon_.socket());
  EXPECT_FALSE(shm::is_journal_on(arena));
  Tracer first;
  record_on("a", 1);
  Tracer second;
  Tracer third;
  Tracer fourth;
  EXPECT_TRUE(
      exits(cli({"trace", "--output", daemon_.dir() / "fifth"}), 1, "QuotaExceeded: 4 traces"));
  record_on("b", 2);
  EXPECT_EQ(number_in(first.interrupt(), "records"), 3);
  fourth.process().kill();
  record_on("c", 4);
  EXPECT_EQ(number_in(second.interrupt(), "records"), 6);
  EXPECT_TRUE(shm::is_journal_on(arena));
  third.process().kill();
  ASSERT_TRUE(eventually([&] { return !shm::is_journal_on(arena); }));
  const std::uint64_t tickets = arena.header().journal_next.load();
  record_on("d", 8);
  EXPECT_EQ(arena.header().journal_next.load(), tickets);
}

TEST_F(Trace, KeepsWhatItHasWhenTheDaemonDiesAndTheNextSwitchesItOff) {
  const shm::Arena arena = fetch_arena(daemon_.socket());
  Tracer tracer;
  daemon_.restart();
  EXPECT_TRUE(
      exits(tracer.finish(), 1, "the trace is incomplete: it ended early: lost the daemon"));
  EXPECT_TRUE(has(TraceFile(tracer.path()).statement(), "INCOMPLETE"));
  EXPECT_TRUE(shm::is_journal_on(arena));
  offer_arena(daemon_.socket(), arena.fd());
  EXPECT_FALSE(shm::is_journal_on(arena));
}

TEST_F(Trace, DoesNotWaitForEverForADaemonThatHasStopped) {
  record_on("attached", 1);
  const std::string path = daemon_.dir() / "trace";
  Command tracer(cli_words({"trace", "--output", path}), {{"EVRING_DAEMON_TIMEOUT", "0.3"}});
  daemon_.suspend();
  EXPECT_TRUE(exits(tracer.finish(), 1, "did not answer within 0.3 s"));
}

TEST(TraceOfASmallJournal, AccountsForEveryStepThatItLost) {
  SharedDaemon daemon("limits.clients_per_domain = 4");
  Tracer tracer;
  Child recorder([](Channel& parent) {
    Event event;
    event.record(kHost);
    parent.notify();
    parent.await();
    for (int i = 1; i < 5000; ++i) {
      event.record(kHost);
    }
    parent.notify();
  });
  recorder.await();
  daemon.suspend();
  recorder.notify();
  recorder.await();
  daemon.resume();
  tracer.process().send_signal(SIGTERM);
  const CommandResult result = tracer.finish();
  const std::uint64_t dropped = number_in(result.out, "dropped");
  EXPECT_GT(dropped, 0);
  EXPECT_EQ(number_in(result.out, "records") + dropped, 5000);
  const std::string words = base::concat(dropped, " steps of records and waits were dropped");
  EXPECT_TRUE(exits(result, 0, words));
  EXPECT_TRUE(has(TraceFile(tracer.path()).statement(), words));
}

TEST_F(Trace, SurvivesAJournalFullOfNonsense) {
  record_on("real", 1);
  const shm::Arena arena = fetch_arena(daemon_.socket());
  Tracer tracer;
  std::mt19937_64 random(1);
  const auto any = [&] { return random() % 2 == 0 ? random() % 9 : random(); };
  const auto any_word = [&] { return static_cast<std::uint32_t>(any()); };
  for (int i = 0; i < 5000; ++i) {
    shm::write_journal(
        arena, {static_cast<std::int64_t>(any()), any(), any(), any(), any_word(),
                shm::JournalStep{any_word()}, any_word(), any_word(), any_word(), any_word()});
  }
  const std::string summary = tracer.interrupt();
  EXPECT_GT(number_in(summary, "dropped"), 0);
  EXPECT_GT(number_in(summary, "records"), 0);
  EXPECT_TRUE(has(TraceFile(tracer.path()).statement(), "INCOMPLETE"));
}

TEST_F(Trace, SeesOneDomainAndAnotherOnlyThroughTheAdminSocket) {
  if (!can_change_user()) {
    GTEST_SKIP() << "it takes root";
  }
  as(kAlice, [] { attach(); });
  const Words alices = {"--domain", base::concat("user:", kAlice.id)};
  const Words plain = {"trace", "--output", daemon_.dir() / "trace", "--socket"};
  EXPECT_TRUE(exits(cli(plain + Words{daemon_.socket()} + alices), 1, "PermissionDenied"));
  EXPECT_TRUE(exits(cli(plain + Words{daemon_.admin_socket()}), 1, "needs a domain"));
  EXPECT_FALSE(std::filesystem::exists(daemon_.dir() / "trace"));

  Tracer own;
  Tracer admins(alices);
  as(kAlice, [] { Event().record(kHost); });
  record_on("mine", 2);
  EXPECT_EQ(number_in(own.interrupt(), "records"), 2);
  EXPECT_EQ(number_in(admins.interrupt(), "records"), 1);
}

TEST_F(Trace, RefusesBadArgumentsAndSaysWhenItCannotWrite) {
  EXPECT_TRUE(exits(cli({"trace", "--duration", "5s"}), 2, "--duration"));
  EXPECT_TRUE(exits(cli({"trace", "--output", ""}), 2, "--output"));
  EXPECT_TRUE(
      exits(cli({"trace", "--output", daemon_.dir() / "no/trace"}), 1, "no/trace: No such file"));
  EXPECT_TRUE(
      exits(cli({"trace", "--duration", "0", "--output", "/dev/full"}), 1, "No space left"));
  v1::TraceRequest request;
  request.mutable_duration()->set_seconds(-1);
  EXPECT_REFUSED(client::grpc_call(daemon_.socket(), "/evring.v1.TraceService/Trace",
                                   request.SerializeAsString(), base::Deadline::after(kHangGuard)),
                 EVRING_INVALID_ARGUMENT, "the duration is negative");
}

}  // namespace
}  // namespace evring::test
