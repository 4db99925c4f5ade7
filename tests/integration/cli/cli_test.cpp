// `evring` against a real daemon and programs linked with libevring.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <evring/evring.hpp>
#include <filesystem>
#include <set>
#include <sstream>

#include "tests/integration/cli/fixture.hpp"
#include "tests/support/child.hpp"
#include "tests/support/footprint.hpp"

namespace evring::test {
namespace {

class Cli : public testing::Test {
 protected:
  Daemon& daemon() { return daemon_; }

  // Returns the handle.
  static std::string create(const Words& arguments) {
    const std::string line = output_of(cli(Words{"create"} + arguments));
    return line.substr(0, line.find('\n'));
  }

 private:
  Daemon daemon_{{.admin_socket = true}};
};

// Holds "job" with record 1 pending. Completes it when notified, then makes record 2 pend for ever.
void slow_producer(Channel& parent) {
  Event event({.name = "job"});
  Promise first = event.begin();
  parent.notify();
  parent.await();
  const Promise second = event.begin();
  first.complete();
  parent.notify();
  sleep_until_killed();
}

TEST_F(Cli, CreatesRecordsQueriesAndDeletes) {
  create({"job"});
  EXPECT_TRUE(exits(cli({"create", "job"}), 1, "evring: AlreadyExists: "));
  EXPECT_EQ(output_of(cli({"wait", "job"})), "0 completed\n");
  EXPECT_EQ(output_of(cli({"record", "job"})), "1 completed\n");
  EXPECT_EQ(output_of(cli({"record", "job", "--sequence", "2"})), "2 completed\n");
  EXPECT_TRUE(exits(cli({"record", "job", "--sequence", "2"}), 1, "InvalidArgument"));
  EXPECT_EQ(output_of(cli({"query", "job"})), "2 completed\n");
  EXPECT_EQ(output_of(cli({"delete", "job"})), "");
  EXPECT_TRUE(exits(cli({"query", "job"}), 1, "NotFound"));
}

TEST_F(Cli, AWaitWithATimeoutAlsoWaitsForTheName) {
  EXPECT_TRUE(exits(cli({"wait", "job", "--timeout", "0.05"}), 124, "has appeared"));
  Command waiter(cli_words({"wait", "job", "--sequence", "1", "--timeout", "60"}));
  ASSERT_TRUE(eventually([&] { return has(cli({"why"}).out, "job"); }));
  create({"jobless"});
  create({"job"});
  output_of(cli({"record", "job"}));
  EXPECT_EQ(output_of(waiter.finish()), "1 completed\n");
}

TEST_F(Cli, RefusesToAttachWithTooLittleAddressSpace) {
  if (!kMemoryIsMeasurable) {
    GTEST_SKIP() << "AddressSanitizer needs terabytes";
  }
  for (const Words& command : {Words{"run", "job", "--", "true"}, Words{"doctor"}}) {
    const Words limited = {"sh", "-c", R"(ulimit -v 1048576 && exec "$@")", "sh"};
    EXPECT_TRUE(exits(run_command(limited + cli_words(command)), 1, "`ulimit -v` is 1024 MiB"));
  }
}

TEST_F(Cli, StatusShowsTheRoomThatClientsHaveTaken) {
  const Child producer(slow_producer);
  producer.await();
  const std::string text = output_of(cli({"status"}));
  EXPECT_TRUE(has(text, " 64/589824 "));
  EXPECT_TRUE(has(text, " 192/458752 "));
}

TEST_F(Cli, SharesAnAnonymousEventWithAProgram) {
  const std::string handle = create({});
  Child program([&] {
    Event event = Event::from_ipc_handle(Handle::from_text(handle));
    event.fence(1).synchronize(kHangGuard);
    event.record(kHost);
  });
  EXPECT_EQ(output_of(cli({"record", "--handle", handle})), "1 completed\n");
  EXPECT_EQ(output_of(cli({"wait", "--handle", handle, "--sequence", "2"})), "2 completed\n");
  program.join();
}

TEST_F(Cli, ExitsWith124WhileARecordIsPending) {
  const Child producer(slow_producer);
  producer.await();
  const CommandResult query = cli({"query", "job"});
  EXPECT_TRUE(exits(query, 124));
  EXPECT_EQ(query.out, "1 pending\n");
  EXPECT_TRUE(exits(cli({"query", "job", "--sequence", "9"}), 124));
  EXPECT_TRUE(exits(cli({"wait", "job", "--timeout", "0"}), 124, "Timeout"));
  EXPECT_TRUE(exits(cli({"wait", "job", "--timeout", "0.05"}), 124, "Timeout"));
  EXPECT_TRUE(exits(cli({"watch", "job", "--timeout", "0.05"}), 124, "Timeout"));
}

TEST_F(Cli, WaitsForTheRecordThatAFencesHandleNames) {
  Child producer([](Channel& parent) {
    Event event;
    parent.send(event.record(kHost).ipc_handle().text());
    const Promise later = event.begin();
    parent.notify();
    sleep_until_killed();
  });
  const auto fence = producer.receive<std::string>();
  producer.await();
  EXPECT_EQ(output_of(cli({"wait", "--handle", fence})), "1 completed\n");
}

TEST_F(Cli, WaitFailsWhenTheRecorderDies) {
  Child producer(slow_producer);
  producer.await();
  Command waiter(cli_words({"wait", "job"}));
  await_waiter();
  producer.kill();
  const CommandResult result = waiter.finish();
  EXPECT_TRUE(exits(result, 1, "evring: ProducerLost: "));
  EXPECT_TRUE(has(result.err, std::to_string(producer.pid())));
  EXPECT_EQ(result.out, "");
}

TEST_F(Cli, WaitStaysBoundToItsRecordAcrossARestart) {
  const Child producer(slow_producer);
  producer.await();
  Command waiter(cli_words({"wait", "job"}), {{"EVRING_DAEMON_TIMEOUT", "60"}});
  await_waiter();
  daemon().kill();
  producer.notify();
  producer.await();
  daemon().start();
  EXPECT_EQ(output_of(waiter.finish()), "1 completed\n");
}

TEST_F(Cli, WaitStaysBoundToItsEventWhenTheNameMovesOn) {
  const std::string handle = create({"job"});
  const Child holder([](Channel& parent) {
    const Event event = Event::open("job");
    parent.notify();
    sleep_until_killed();
  });
  holder.await();
  Command waiter(cli_words({"wait", "job", "--sequence", "1"}), {{"EVRING_DAEMON_TIMEOUT", "60"}});
  await_waiter();
  output_of(cli({"delete", "job"}));
  create({"job"});
  output_of(cli({"record", "job"}));
  daemon().restart();
  await_waiter();
  output_of(cli({"abort", "--handle", handle}));
  EXPECT_TRUE(exits(waiter.finish(), 1, "Aborted"));
}

TEST_F(Cli, WaitGivesUpOnADaemonThatStaysAway) {
  create({"job"});
  Command waiter(cli_words({"wait", "job", "--sequence", "1"}), {{"EVRING_DAEMON_TIMEOUT", "2"}});
  await_waiter();
  daemon().kill();
  EXPECT_TRUE(exits(waiter.finish(), 1, "Unavailable: no daemon listens"));
}

TEST_F(Cli, AbortBreaksTheGroupAndOwnsUp) {
  create({"first", "--group", "stage"});
  create({"second", "--group", "stage"});
  Child waiter([](Channel& parent) {
    const Event event = Event::open("second");
    parent.notify();
    const auto culprit = parent.receive<pid_t>();
    try {
      event.fence(1).synchronize(kHangGuard);
      ADD_FAILURE() << "the wait succeeded";
    } catch (const Aborted& error) {
      EXPECT_EQ(error.culprit().pid, culprit);
      EXPECT_EQ(error.culprit().command, "evring");
      EXPECT_EQ(error.culprit().label, "operator");
      EXPECT_TRUE(has(error.reason(), "stuck"));
    }
  });
  waiter.await();
  Command abort(cli_words({"abort", "first", "--reason", "stuck"}), {{"EVRING_LABEL", "operator"}});
  waiter.send(abort.process().pid());
  EXPECT_TRUE(has(output_of(abort.finish()), "Aborted: stuck"));
  waiter.join();
}

TEST_F(Cli, ShowsAnEventAsTextAndAsJson) {
  const std::string handle = create({"job", "--group", "stage", "--label", "rank 3"});
  const std::string text = output_of(cli({"show", "--handle", handle}));
  EXPECT_TRUE(has(text, "name       job\nstate      completed\nsequence   0\n"));
  EXPECT_TRUE(has(text, "group      stage\nlabel      rank 3\n"));

  const std::string json = output_of(cli({"--json", "show", "job"}));
  EXPECT_EQ(json_value(json, "handle"), handle);
  EXPECT_EQ(json_value(json, "state"), "COMPLETED");
  EXPECT_EQ(json_value(json, "pending_records"), "0");
}

TEST_F(Cli, StatusDescribesTheDaemonAndTheDomain) {
  create({"job"});
  const std::string text = output_of(cli({"status"}));
  EXPECT_TRUE(has(text, "\npid       " + std::to_string(daemon().pid()) + "\n"));
  EXPECT_TRUE(has(text, "  1/262144  "));
  EXPECT_TRUE(has(text, "  0/4096  "));
}

TEST_F(Cli, ListAlignsByColumnsNotBytes) {
  create({"größer"});
  create({"gr世界"});
  create({"other"});
  const std::string text = output_of(cli({"list", "--prefix", "gr"}));
  EXPECT_TRUE(text.starts_with("NAME    STATE      SEQUENCE")) << text;
  EXPECT_TRUE(has(text, "\ngrößer  completed  0"));
  EXPECT_TRUE(has(text, "\ngr世界  completed  0"));
  EXPECT_FALSE(has(text, "other"));
}

TEST_F(Cli, ListFollowsPages) {
  constexpr std::size_t kEvents = 2345;
  const Child holder([](Channel& parent) {
    std::vector<Event> events;
    while (events.size() < kEvents) {
      events.emplace_back(EventOptions{.label = std::to_string(events.size())});
    }
    parent.notify();
    sleep_until_killed();
  });
  holder.await();
  const Words labels = json_values(output_of(cli({"list", "--json"})), "label");
  EXPECT_EQ(labels.size(), kEvents);
  EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), kEvents);
}

TEST_F(Cli, WatchFollowsAnEventUntilItBreaks) {
  create({"job"});
  Command watcher(cli_words({"watch", "job"}));
  ASSERT_TRUE(prints_soon(watcher, "existing    job  sequence 0, completed\n"));
  output_of(cli({"record", "job"}));
  ASSERT_TRUE(prints_soon(watcher, "progressed  job  sequence 1, completed\n"));
  output_of(cli({"abort", "job", "--reason", "enough"}));
  EXPECT_TRUE(has(output_of(watcher.finish()), "(evring): Aborted: enough\n"));
}

TEST_F(Cli, WatchFollowsNamesUntilTheDaemonGoes) {
  Command watcher(cli_words({"watch", "--prefix", "j", "--json"}));
  await_waiter();
  create({"other"});
  create({"job"});
  ASSERT_TRUE(prints_soon(watcher, "CREATED"));
  output_of(cli({"delete", "job"}));
  ASSERT_TRUE(prints_soon(watcher, "DELETED"));
  daemon().kill();
  const CommandResult result = watcher.finish();
  EXPECT_TRUE(exits(result, 1, "Unavailable"));
  EXPECT_EQ(json_values(result.out, "name"), (Words{"job", "job"}));
  EXPECT_EQ(std::ranges::count(result.out, '\n'), 2);
}

TEST_F(Cli, OnlyTheAdminSocketReachesOtherDomains) {
  if (geteuid() != 0) {
    GTEST_SKIP() << "needs root, to act as another user";
  }
  using std::filesystem::perms;
  std::filesystem::permissions(daemon().dir().path(), perms::owner_all | perms::others_exec);
  const Child other([](Channel& parent) {
    ASSERT_EQ(setresgid(4242, 4242, 4242), 0);
    ASSERT_EQ(setresuid(4242, 4242, 4242), 0);
    const Event event({.name = "theirs"});
    parent.notify();
    parent.await();
  });
  other.await();

  const Words theirs{"theirs", "--domain", "user:4242"};
  const Words admin{"--socket", daemon().admin_socket()};
  EXPECT_TRUE(exits(cli({"show", "theirs"}), 1, "NotFound"));
  EXPECT_TRUE(
      exits(cli(Words{"show", "--socket", daemon().socket()} + theirs), 1, "PermissionDenied"));
  EXPECT_TRUE(has(output_of(cli({"show", "theirs", "--user", "4242"})), "user:4242"));
  EXPECT_FALSE(has(output_of(cli({"clients"})), "user:4242"));
  EXPECT_TRUE(has(output_of(cli({"clients", "--all"})), "user:4242"));
  EXPECT_EQ(output_of(cli(admin + Words{"record"} + theirs)), "1 completed\n");
  EXPECT_EQ(output_of(cli(admin + Words{"wait"} + theirs)), "1 completed\n");
  EXPECT_TRUE(has(output_of(cli(admin + Words{"list"})), "user:4242"));
  EXPECT_TRUE(has(output_of(cli(admin + Words{"status"})), "\nuser:4242  1/1024"));
}

TEST_F(Cli, BadInputGetsItsTypedError) {
  std::string handle = create({});
  EXPECT_TRUE(exits(cli({"show", "--handle", handle.substr(2)}), 1, "InvalidHandle"));
  handle[40] = handle[40] == '0' ? '1' : '0';
  EXPECT_TRUE(exits(cli({"wait", "--handle", handle}), 1, "InvalidHandle"));
  EXPECT_TRUE(exits(cli({"create", std::string(256, 'n')}), 1, "InvalidArgument"));
  EXPECT_TRUE(exits(cli({"wait", "unknown"}), 1, "NotFound"));
}

TEST_F(Cli, MisuseExitsWith2) {
  const std::vector<Words> misuses{{},
                                   {"dance"},
                                   {"show"},
                                   {"show", "a", "b"},
                                   {"show", "a", "--handle", "00"},
                                   {"watch", "a", "--prefix", "a"},
                                   {"create", ""},
                                   {"create", "\x1b[2J"},
                                   {"create", "\xff"},
                                   {"query", "a", "--sequence", "0"},
                                   {"query", "a", "--sequence", "-1"},
                                   {"query", "a", "--timeout", "1"},
                                   {"abort", "a", "--client", "1"},
                                   {"run", "a"},
                                   {"run", "a", "true"},
                                   {"run", "a", "--"},
                                   {"run", "--", "true"},
                                   {"--json", "top"},
                                   {"top", "--interval", "0"},
                                   {"why", "--user", "no such user"},
                                   {"--domain", "a", "why", "--all"},
                                   {"wait", "a", "--timeout", "-1"},
                                   {"wait", "a", "--timeout", "nan"},
                                   {"wait", "a", "--timeout", "5s"}};
  for (const Words& arguments : misuses) {
    EXPECT_TRUE(exits(cli(arguments), 2, "--help")) << testing::PrintToString(arguments);
  }
  EXPECT_TRUE(has(output_of(cli({"wait", "--help"})), "--timeout SECONDS"));
}

TEST_F(Cli, HelpFitsEightyColumns) {
  for (const Words& command :
       {Words{}, Words{"abort"}, Words{"run"}, Words{"wait"}, Words{"why"}}) {
    std::istringstream help(output_of(cli(command + Words{"--help"})));
    for (std::string line; std::getline(help, line);) {
      EXPECT_LE(line.size(), 80) << line;
    }
  }
}

TEST_F(Cli, AnOutputThatCannotBeWrittenIsAFailure) {
  const auto result =
      run_command(Words{"sh", "-c", "exec \"$@\" >/dev/full", "sh"} + cli_words({"list"}));
  EXPECT_TRUE(exits(result, 1, "cannot write the output"));
}

TEST_F(Cli, ASilentDaemonIsAFailureAndNoTimeout) {
  daemon().suspend();
  for (const Words& arguments : {Words{"wait", "job"}, Words{"watch"}, Words{"record", "job"}}) {
    EXPECT_TRUE(exits(cli(arguments, {{"EVRING_DAEMON_TIMEOUT", "0.1"}}), 1, "did not answer"));
  }
  daemon().resume();
}

TEST(CliAlone, OnlyCreateStartsTheEmbeddedDaemon) {
  const TempDir dir;
  const Environment embedded{{"EVRING_SOCKET", std::nullopt}, {"EVRING_EMBEDDED_DIR", dir.path()}};
  for (const char* command : {"delete", "record", "query", "wait", "abort", "show", "watch"}) {
    EXPECT_TRUE(exits(cli({command, "job"}, embedded), 1, "no daemon listens")) << command;
  }
  for (const char* command : {"list", "status", "clients", "why", "top"}) {
    EXPECT_TRUE(exits(cli({command}, embedded), 1, dir / "evring.sock")) << command;
  }
  EXPECT_TRUE(exits(cli({"create", "--socket", dir / "evring.sock"}, embedded), 1, "no daemon"));
  const Words trace = {"trace", "--duration", "0", "--output", "/dev/null"};
  EXPECT_TRUE(exits(cli(trace, embedded), 1, "no daemon"));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));

  ASSERT_TRUE(exits(cli({"create", "job"}, embedded), 0));
  EXPECT_TRUE(exits(cli({"record", "job"}, embedded), 0));
  EXPECT_EQ(json_value(cli({"status", "--json"}, embedded).out, "embedded"), "true");
  EXPECT_EQ(kill(std::stoi(read_file(dir / "evring.sock.lock")), SIGKILL), 0);
}

}  // namespace
}  // namespace evring::test
