// `evring why`, `clients` and `abort --client` on programs that really hang.
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <regex>

#include "shm/waiter.hpp"
#include "tests/integration/cli/scenes.hpp"
#include "tests/support/cgroup.hpp"
#include "tests/support/container.hpp"
#include "tests/support/raw_client.hpp"

#ifdef EVRING_HAVE_CUDA
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"
#endif

namespace evring::test {
namespace {

class Why : public testing::Test {
 protected:
  static std::string why(const Words& options = {}) {
    return output_of(cli(Words{"why"} + options));
  }

  // As an operator would: by pasting it into a shell.
  static std::string run_last_line(const std::string& text) {
    const std::string line = text.substr(text.rfind('\n', text.size() - 2) + 1);
    const std::string folder = std::filesystem::path(program_path("evring")).parent_path();
    return output_of(run_command({"sh", "-c", "PATH=$0:$PATH; " + line, folder}));
  }

  Daemon daemon_{{.admin_socket = true}};
};

TEST_F(Why, SaysSoWhenNothingWaits) {
  EXPECT_TRUE(has(why(), "Nothing waits in domain user:"));
  EXPECT_TRUE(has(why(), "evring why --all"));
  EXPECT_EQ(
      why({"--json"}),
      "{\"waits\":[],\"cycles\":[],\"remedies\":[],\"incomplete\":[],\"maybe_blocked\":[]}\n");
}

TEST_F(Why, NamesTheRecorderAndTellsWhenItIsStopped) {
  const Child recorder(stuck_recorder);
  recorder.await();
  Child waiter(grads_waiter);
  ASSERT_TRUE(eventually([] { return static_cast<bool>(has(why(), "on the host")); }));
  std::string text = why();
  EXPECT_TRUE(text.starts_with(pid_text(waiter) + " (evring_cli_test, reducer) has waited "));
  EXPECT_TRUE(has(text, "  for       record 2 of grads\n  latest    record 2, pending\n"));
  EXPECT_TRUE(has(text, "  owed by   " + pid_text(recorder) +
                            " (evring_cli_test, trainer), running; it made the record\n"));

  recorder.suspend();
  text = why();
  EXPECT_TRUE(has(text, "trainer), stopped;"));
  EXPECT_TRUE(has(text, "\n  kill -CONT " + std::to_string(recorder.pid()) + "\n"));
  EXPECT_TRUE(has(output_of(cli({"clients"})), std::to_string(recorder.pid()) + "  stopped"));
  EXPECT_TRUE(text.ends_with("\n  evring abort grads\n")) << text;
  run_last_line(text);
  waiter.join();
}

TEST_F(Why, SuggestsNoSignalForAProcessThatADebuggerHolds) {
  const Child recorder(stuck_recorder);
  recorder.await();
  const Child waiter(grads_waiter);
  await_waits(1);
  const pid_t keeper =
      std::stoi(json_value(output_of(cli({"clients", "--json"})), "keeper_thread"));
  if (ptrace(PTRACE_SEIZE, keeper, 0, 0) != 0) {
    GTEST_SKIP() << "ptrace is refused here";
  }
  ptrace(PTRACE_INTERRUPT, keeper, 0, 0);
  EXPECT_EQ(waitpid(keeper, nullptr, __WALL), keeper);
  const std::string text = why();
  ptrace(PTRACE_DETACH, keeper, 0, 0);
  EXPECT_TRUE(has(text, "trainer), stopped;"));
  EXPECT_FALSE(has(text, "kill"));
}

TEST_F(Why, TellsWhenARecordersCgroupIsFrozen) {
  FreezableCgroup::with_each([&](const FreezableCgroup& cgroup) {
    Child recorder(stuck_recorder);
    recorder.await();
    const Child waiter(grads_waiter);
    await_waits(1);
    cgroup.add(recorder.pid());
    EXPECT_TRUE(has(why(), "trainer), running;"));
    cgroup.freeze();
    EXPECT_TRUE(eventually([] { return static_cast<bool>(has(why(), "trainer), frozen;")); }));
    cgroup.thaw();
    output_of(cli({"abort", "grads"}));
  });
}

TEST_F(Why, NamesACycleOfProducersAndFreesAllThree) {
  CycleOfThree cycle(true);
  const std::string text = why();
  EXPECT_TRUE(has(text, "\nCycle: these 3 processes wait for each other.\n"));
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_TRUE(has(text, "rank " + std::to_string(rank) + ")  waits for " +
                              pid_text(cycle.ranks.at((rank + 1) % 3)) + "\n"));
  }
  EXPECT_TRUE(has(run_last_line(text), "broke e1\n"));
  cycle.expect_all_freed();
}

TEST_F(Why, GuessesACycleWithoutProducersAlthoughALauncherHoldsItsEvents) {
  CycleOfThree cycle(false);
  const Child launcher([](Channel& parent) {
    const std::array events = {Event::open("e0"), Event::open("e1"), Event::open("e2")};
    parent.notify();
    sleep_until_killed();
  });
  launcher.await();
  // Through the admin socket, which the command must then use too.
  const std::string text = why({"--socket", daemon_.admin_socket()});
  EXPECT_TRUE(has(text, "\nLikely cycle: these 3 processes wait for each other.\n"));
  EXPECT_TRUE(has(text, "  or by     " + pid_text(launcher)));
  EXPECT_TRUE(has(text, "; a guess"));
  run_last_line(text);
  cycle.expect_all_freed();
}

TEST_F(Why, FollowsARingOfSixteenThatAllHoldAllEvents) {
  constexpr int kRanks = 16;
  std::deque<Child> ranks;
  for (int rank = 0; rank < kRanks; ++rank) {
    ranks.emplace_back([rank](Channel& parent) {
      set_label("rank " + std::to_string(rank));
      const Event own({.name = "e" + std::to_string(rank)});
      std::vector<Event> all;
      all.reserve(kRanks);
      for (int other = 0; other < kRanks; ++other) {
        all.push_back(Event::open("e" + std::to_string(other), kHangGuard));
      }
      parent.notify();
      all.at((rank + 1) % kRanks).fence(1).synchronize();
    });
  }
  std::ranges::for_each(ranks, [](const Child& rank) { rank.await(); });
  await_waits(kRanks);
  const std::string text = why();
  EXPECT_TRUE(has(text, "\nLikely cycle: these 16 processes"));
  for (int rank = 0; rank < kRanks; ++rank) {
    const std::size_t row = text.rfind("rank " + std::to_string(rank) + ")");
    EXPECT_TRUE(has(text.substr(row, text.find('\n', row) + 1 - row),
                    "waits for " + pid_text(ranks.at((rank + 1) % kRanks)) + "\n"));
  }
}

TEST_F(Why, AWaitForAnyMakesNoSureCycleAndHidesNoRoot) {
  const Child slow(stuck_recorder);
  slow.await();
  const Child server([](Channel& parent) {
    const Event reply({.name = "reply", .producer = true});
    const Event request = Event::open("request", kHangGuard);
    parent.notify();
    EXPECT_THROW(request.fence(1).synchronize(), ProducerLost);  // When the test ends.
  });
  const Child asker([](Channel& parent) {
    const Event request({.name = "request", .producer = true});
    const std::array either = {Event::open("reply", kHangGuard).fence(1),
                               Event::open("grads").fence(2)};
    parent.notify();
    wait_any(either);
  });
  server.await();
  asker.await();
  await_waits(3);
  const std::string text = why();
  EXPECT_FALSE(has(text, "Cycle"));
  EXPECT_TRUE(has(text, "  note      it can go on without it"));
  EXPECT_TRUE(has(text, "\n  evring abort grads\n"));
  EXPECT_TRUE(has(text, "\nIf it is real, to release"));
}

TEST_F(Why, SeesOneProcessInItsClientsOfTwoArenas) {
  const auto wait_for = [](Channel& parent, const char* name) {
    const Event other = Event::open(name, kHangGuard);
    parent.notify();
    EXPECT_THROW(other.fence(1).synchronize(kHangGuard), Aborted);
    parent.notify();
    sleep_until_killed();
  };
  const Child early([&](Channel& parent) {
    const Event own({.name = "old", .producer = true});
    parent.notify();
    parent.await();
    wait_for(parent, "new");
  });
  early.await();
  // A daemon that has not heard from it in time makes a second arena.
  early.suspend();
  daemon_.restart();
  const Child late([&](Channel& parent) {
    const Event own({.name = "new", .producer = true});
    parent.notify();
    wait_for(parent, "old");
  });
  late.await();
  early.resume();
  late.await();
  early.notify();
  early.await();
  await_waits(2);
  ASSERT_EQ(json_value(output_of(cli({"status", "--json"})), "arenas"), "2");

  EXPECT_TRUE(has(why(), "\nCycle: these 2 processes"));
  output_of(cli({"abort", "--client", std::to_string(early.pid())}));
  early.await();
  late.await();
}

TEST_F(Why, SaysWhenAProcessHasMoreWaitsThanItCanShow) {
  const Child crowded([] {
    const Event event;
    for (int sequence = 1; sequence <= 200; ++sequence) {
      event.fence(sequence).on_done([](const std::exception_ptr&) {});
    }
    sleep_until_killed();
  });
  const std::string words = pid_text(crowded) + " (evring_cli_test) has at least ";
  ASSERT_TRUE(eventually([&] { return static_cast<bool>(has(why(), "Incomplete: " + words)); }));
  EXPECT_TRUE(has(output_of(cli({"abort", "--client", std::to_string(crowded.pid())})),
                  "incomplete: " + words));
}

TEST_F(Why, AChainIsNoCycleAndIsCutAtItsEnd) {
  const Child recorder(stuck_recorder);
  recorder.await();
  const Child last(
      [] { EXPECT_THROW(Event::open("sums", kHangGuard).fence(1).synchronize(), ProducerLost); });
  const Child middle([](Channel& parent) {
    const Event own({.name = "sums", .producer = true});
    parent.await();
    grads_waiter();
  });
  ASSERT_TRUE(eventually([] { return static_cast<bool>(has(why(), "record 1 of sums")); }));
  middle.notify();
  await_waits(2);
  const std::string text = why();
  EXPECT_FALSE(has(text, "ycle"));
  EXPECT_LT(text.find("record 1 of sums"), text.find("record 2 of grads")) << text;
  EXPECT_FALSE(has(text, "abort sums"));
  EXPECT_TRUE(text.ends_with("\n  evring abort grads\n")) << text;
}

TEST_F(Why, ProcessesThatWaitForEachOtherAndGetOnAreNoCycle) {
  const auto player = [](const char* own_name, const char* other_name) {
    return [=] {
      Event own({.name = own_name, .producer = true});
      Event::open(other_name, kHangGuard).fence(1U << 30).on_done([](const std::exception_ptr&) {});
      record_for_ever(std::move(own));
    };
  };
  const Child ping(player("ping", "pong"));
  const Child pong(player("pong", "ping"));
  EXPECT_TRUE(eventually([] {
    const std::string text = why();
    return has(text, " of ping\n") && has(text, " of pong\n") && !has(text, "ycle");
  }));
}

TEST_F(Why, ShowsCallsAndWaitsForNames) {
  output_of(cli({"create", "go"}));
  Command caller(cli_words({"wait", "go", "--sequence", "1"}));
  const Child opener([] {
    evring_set_interrupt_check([] { return false; });  // As in Python, it now calls every 100 ms.
    Event::open("typo", kHangGuard);
  });
  await_waits(2);
  const std::regex has_aged(pid_text(opener) + R"( \(evring_cli_test\) has waited \d+\.\ds\n)");
  EXPECT_TRUE(eventually([&] { return std::regex_search(why(), has_aged); }));
  const std::string text = why();
  EXPECT_TRUE(has(text, "pid " + std::to_string(caller.process().pid()) + " (evring) has waited"));
  EXPECT_TRUE(has(text, "  for       an event named typo to appear\n"));
  EXPECT_TRUE(has(text, "\n  evring record go --sequence 1\n"));
}

TEST_F(Why, ItsCommandIsSafeWhateverTheEventIsCalled) {
  const std::vector<EventOptions> events{
      {.name = "it's $(exit 3); false"}, {.name = "--all"}, {.label = "unnamed"}};
  for (const EventOptions& options : events) {
    Child waiter([&] { EXPECT_THROW(Event(options).fence(1).synchronize(kHangGuard), Aborted); });
    await_waits(1);
    run_last_line(why());
    waiter.join();
  }
}

TEST_F(Why, TellsContainersApartAndGuessesNoState) {
  if (!may_unshare(kNamespaces)) {
    GTEST_SKIP() << "making namespaces needs CAP_SYS_ADMIN";
  }
  const Container recorder(daemon_, stuck_recorder);
  recorder.await();
  const Child waiter(grads_waiter);
  await_waits(1);
  kill(recorder.init(), SIGSTOP);
  EXPECT_TRUE(eventually([] { return static_cast<bool>(has(why(), "trainer), stopped;")); }));

  const auto blind =
      run_command(Words{"unshare", "--pid", "--fork", "--mount-proc"} + cli_words({"why"}));
  EXPECT_TRUE(has(output_of(blind), "trainer), state unknown;"));
  EXPECT_FALSE(has(blind.out, "kill"));
}

TEST_F(Why, AbortingAClientFreesThoseWhoWaitForIt) {
  const Child recorder(stuck_recorder);
  recorder.await();
  Child waiter(grads_waiter);
  await_waits(1);
  const std::string json = output_of(cli({"clients", "--json"}));
  EXPECT_EQ(json_values(json, "state"), (Words{"RUNNING", "RUNNING"}));
  EXPECT_EQ(json_values(json, "owed_events"), (Words{"1", "0"}));

  EXPECT_TRUE(exits(cli({"abort", "--client", "0"}), 1, "NotFound: no client of domain user:"));
  EXPECT_EQ(
      output_of(cli({"abort", "--client", std::to_string(recorder.pid()), "--reason", "too slow"})),
      "broke grads\n");
  waiter.join();
  EXPECT_TRUE(
      eventually([&] { return static_cast<bool>(has(daemon_.log(), "Aborted: too slow")); }));
  EXPECT_TRUE(has(output_of(cli({"abort", "--client", json_value(json, "id")})), "nothing"));
}

TEST_F(Why, ARecordInAProducersPlaceNeedsForce) {
  const Child recorder(stuck_recorder);
  recorder.await();
  EXPECT_TRUE(exits(cli({"record", "grads"}), 1,
                    "NotReady: event \"grads\" has a live producer, " + pid_text(recorder)));
  EXPECT_EQ(output_of(cli({"record", "grads", "--force"})), "3 completed\n");
}

TEST(WhyElsewhere, AUserStandsForTheConfiguredDomainThatTheyAreIn) {
  const std::string user = std::to_string(geteuid());
  const Daemon daemon(
      {.config = "[[domain]]\nname = \"team\"\nusers = [" + user + "]\n", .admin_socket = true});
  output_of(cli({"create", "job"}));
  EXPECT_EQ(output_of(cli({"why", "--user", user})), "Nothing waits in domain team.\n");
  EXPECT_TRUE(exits(cli({"why", "--user", "4242"}), 1, "NotFound"));
}

TEST(WhyElsewhere, AllDomainsTakeTheAdminSocket) {
  const Daemon daemon;
  EXPECT_TRUE(exits(cli({"why", "--all"}), 1, "--all needs the admin socket"));
  EXPECT_TRUE(exits(cli({"why", "--user", "4242"}), 1, "PermissionDenied"));
}

TEST_F(Why, PromisesNoBreakAtTheDefaultDeadline) {
  const Child recorder(stuck_recorder);
  recorder.await();
  const Child waiter([] { Event::open("grads").fence(3).synchronize(); });
  await_waits(1);
  // The entry is made a stream's, as the library would write it, so that no GPU is needed.
  const shm::Arena arena = fetch_arena(daemon_.socket());
  std::uint32_t index = 0;
  while (!shm::read_wait(arena.waiter(index))) {
    ++index;
  }
  shm::WaitEntry entry = shm::read_wait(arena.waiter(index)).value_or(shm::WaitEntry{});
  entry.kind = shm::kStreamWaiter;
  entry.break_at = base::Clock::now() + std::chrono::hours(2);
  shm::post_wait(arena, arena.waiter(index), entry);
  EXPECT_TRUE(has(why(), "  deadline  the event breaks in 1h 59m\n"));
  entry.flags = shm::kOnlyIfDeserted;
  shm::post_wait(arena, arena.waiter(index), entry);
  EXPECT_TRUE(has(why(), "  deadline  none while somebody may still make the record\n"));
}

#ifdef EVRING_HAVE_CUDA
TEST_F(Why, StreamsThatTakeTurnsBehindALongKernelAreNoSureCycle) {
  const Shared<Board> board;
  const auto player = [&](const char* own_name, const char* other_name) {
    return [=, &board] {
      ASSERT_TRUE(cuda::load(cuda::Flavor::kSimulated));
      ASSERT_GT(cuda::device_count(), 0);
      const cuda::Context context(board);
      cuda::Stream stream(context);
      Event own({.name = own_name, .producer = true});
      const Event other = Event::open(other_name, kHangGuard);
      stream.hold(board->gate);
      stream.record(own);
      stream.wait(other.fence(1));
      sleep_until_killed();
    };
  };
  const Child ping(player("ping", "pong"));
  const Child pong(player("pong", "ping"));
  ASSERT_TRUE(
      eventually([] { return json_values(why({"--json"}), "kind") == Words{"STREAM", "STREAM"}; }));
  EXPECT_TRUE(has(why(), "\nLikely cycle: these 2 processes"));
}

// vllm-project/vllm#53960
TEST_F(Why, ShowsAStreamThatAProcessWithoutCudaFailsToSignal) {
  const Shared<Board> board;
  const Child scheduler([](Channel& parent) {
    set_label("scheduler");
    Event event({.name = "inputs", .producer = true});
    event.record(kHost);
    EXPECT_FALSE(cuda::is_loaded());
    parent.notify();
    sleep_until_killed();
  });
  scheduler.await();
  Child worker([&](Channel& parent) {
    ASSERT_TRUE(cuda::load(cuda::Flavor::kSimulated));
    ASSERT_GT(cuda::device_count(), 0);
    const cuda::Context context(board);
    cuda::Stream stream(context);
    const Event event = Event::open("inputs");
    const std::array fences = {event.fence(2), event.fence(3)};
    stream.wait_ahead(fences[0]);
    stream.wait_ahead(fences[1]);
    parent.notify();
    EXPECT_TRUE(eventually([&] { return stream.idle(); }));
    EXPECT_THROW(fences[0].synchronize(), Aborted);
  });
  worker.await();

  const std::string text = why();
  EXPECT_TRUE(text.starts_with(pid_text(worker) + " (evring_cli_test) has waited ")) << text;
  EXPECT_TRUE(has(text,
                  "s on a stream\n"
                  "  for       record 2 of inputs\n"
                  "  latest    record 1, completed\n"
                  "  owed by   " +
                      pid_text(scheduler) +
                      " (evring_cli_test, scheduler), running; the producer\n"
                      "  deadline  the event breaks in "));
  EXPECT_TRUE(has(text, "  also      1 more wait "));
  run_last_line(text);
  worker.join();
}

// The recorder waits for the waiter's reply on a pipe, so there is no cycle to see.
TEST_F(Why, SuspectsLazyLoadingOnlyBehindALongWaitAhead) {
  const Shared<Board> board;
  const Child recorder(stuck_recorder);
  recorder.await();
  const auto stream_waiter = [&](std::uint64_t sequence) {
    return [=, &board](Channel& parent) {
      ASSERT_TRUE(cuda::load(cuda::Flavor::kSimulated));
      ASSERT_GT(cuda::device_count(), 0);
      const cuda::Context context(board);
      const Fence fence = Event::open("grads").fence(sequence);
      fence.wait(CUstream{}, {.ahead = true});
      parent.notify();
      EXPECT_THROW(fence.synchronize(kHangGuard), Aborted);
    };
  };
  Child behind(stream_waiter(2));
  behind.await();
  await_waits(2);
  Child ahead(stream_waiter(3));
  ahead.await();

  std::string text;
  ASSERT_TRUE(eventually([&] { return static_cast<bool>(has(text = why(), "lazy-loading")); }));
  EXPECT_TRUE(has(text, "ahead in\n  " + pid_text(ahead) + " (evring_cli_test)\nIts own host"));
  EXPECT_TRUE(has(text, "CUDA_MODULE_LOADING=EAGER"));
  EXPECT_TRUE(has(text, "  deadline  none while "));
  run_last_line(text);
  behind.join();
  ahead.join();
}
#endif

}  // namespace
}  // namespace evring::test
