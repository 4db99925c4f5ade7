// `evring doctor` on machines that work and that don't.
#include <filesystem>

#include "base/environment.hpp"
#include "tests/integration/cli/scenes.hpp"
#include "tests/integration/daemon/users.hpp"

namespace evring::test {
namespace {

// The simulated drivers, unless `first` is a folder with another.
Environment with_simulated_gpus(const std::string& first = "sim") {
  const std::string others = base::environment("LD_LIBRARY_PATH");
  return {{"LD_LIBRARY_PATH",
           library_path(first) + ":" + library_path("sim") + (others.empty() ? "" : ":" + others)}};
}

TEST(Doctor, PassesAHealthyMachineAfterARoundTripOnEachDevice) {
  const Daemon daemon;
  Environment debugging = with_simulated_gpus();
  debugging["EVRING_NO_WAIT_AHEAD"] = "1";
  const std::string text = output_of(cli({"doctor"}, debugging));
  for (const char* subject : {"socket", "daemon", "versions", "limits", "host"}) {
    EXPECT_TRUE(has(text, std::string("ok       ") + subject));
  }
#ifdef EVRING_HAVE_CUDA
  EXPECT_TRUE(has(text, "ok       cuda:1    simulated: host to stream and back in "));
#endif
#ifdef EVRING_HAVE_HIP
  if (access("/dev/kfd", F_OK) != 0) {  // Or a newer, real runtime comes before the simulated one.
    EXPECT_TRUE(has(text, "ok       hip:1     simulated: host to stream and back in "));
  }
#endif
}

TEST(Doctor, OutlivesADriverThatCrashes) {
  const Daemon daemon;
  const CommandResult result = cli({"doctor"}, with_simulated_gpus("crashing"));
  EXPECT_TRUE(exits(result, 1));
  EXPECT_TRUE(has(result.out, "FAILED   cuda      the check crashed: Killed\n"));
  EXPECT_TRUE(has(result.out, "  hip  "));
}

TEST(Doctor, SaysWhatToDoAboutAMissingOrSilentDaemon) {
  Daemon daemon;
  Environment impatient = with_simulated_gpus();
  impatient["EVRING_DAEMON_TIMEOUT"] = "0.1";
  const CommandResult missing = cli({"doctor", "--socket", daemon.dir() / "none"}, impatient);
  EXPECT_TRUE(exits(missing, 1));
  EXPECT_TRUE(has(missing.out, "FAILED   socket    no daemon listens"));
  EXPECT_TRUE(has(missing.out, "Start `evringd"));

  daemon.suspend();
  const CommandResult silent = cli({"doctor", "--json"}, impatient);
  daemon.resume();
  EXPECT_TRUE(exits(silent, 1));
  EXPECT_EQ(json_values(silent.out, "outcome").at(1), "FAILED");
  EXPECT_TRUE(has(json_values(silent.out, "advice").at(1), "journalctl"));
}

TEST(Doctor, NamesTheLimitThatIsReached) {
  const Daemon daemon({.config = "[limits]\nclients_per_domain = 1\n"});
  const Child recorder(stuck_recorder);
  recorder.await();
  const CommandResult result = cli({"doctor"}, with_simulated_gpus());
  EXPECT_TRUE(exits(result, 1));
  EXPECT_TRUE(has(result.out, "uses 1 of 1 clients"));
  EXPECT_TRUE(has(result.out, "FAILED   host      "));
  EXPECT_TRUE(has(result.out, "limits.clients_per_domain"));
}

TEST(Doctor, WarnsOfALimitThatIsNearAndStillPasses) {
  const Daemon daemon({.config = "limits.events_per_domain = 4096"});
  const Child holder([](Channel& parent) {
    const std::vector<Event> events(3700);
    parent.notify();
    sleep_until_killed();
  });
  holder.await();
  const std::string text = output_of(cli({"doctor"}, with_simulated_gpus()));
  EXPECT_TRUE(has(text, "WARNING  limits  "));
  EXPECT_TRUE(has(text, "uses 3700 of 4096 events"));
}

TEST(Doctor, SeesTheLimitsThatAnotherUserHasReached) {
  if (!can_change_user()) {
    GTEST_SKIP() << "it takes root";
  }
  const auto doctor_with = [](const char* config) {
    const SharedDaemon daemon(config);
    const Child alice([](Channel& parent) {
      become(kAlice);
      stuck_recorder(parent);
    });
    alice.await();
    return cli({"doctor", "--json"}, with_simulated_gpus()).out;
  };
  EXPECT_TRUE(has(doctor_with("limits.clients_per_domain = 1"), "user:60001 uses 1 of 1 clients"));
  const std::string refused = doctor_with("limits.domains = 1");
  EXPECT_TRUE(has(json_values(refused, "finding").at(1), "limits.domains"));
  EXPECT_TRUE(has(json_values(refused, "advice").at(1), "raise that limit"));
}

TEST(Doctor, BlamesAVariableThatMeansNothing) {
  const Daemon daemon;
  Environment garbled = with_simulated_gpus();
  garbled["EVRING_DAEMON_TIMEOUT"] = "5s";
  const CommandResult result = cli({"doctor"}, garbled);
  EXPECT_TRUE(exits(result, 1));
  EXPECT_TRUE(has(result.out, "EVRING_DAEMON_TIMEOUT must be"));
  EXPECT_TRUE(has(result.out, "Correct or unset the variable."));
}

TEST(Doctor, SeesFullMemoryWithOrWithoutTheAdminSocket) {
  const Daemon daemon({.config = "limits.memory_mib = 8", .admin_socket = true});
  const Child hog([](Channel& parent) {
    std::vector<Event> events;
    EXPECT_THROW(for (;;) { events.emplace_back(); }, Error);
    parent.notify();
    sleep_until_killed();
  });
  hog.await();
  EXPECT_TRUE(has(cli({"doctor"}, with_simulated_gpus()).out, "the daemon uses 8 of 8 MiB"));
  EXPECT_TRUE(has(cli({"doctor", "--socket", daemon.socket()}, with_simulated_gpus()).out,
                  "user:" + std::to_string(geteuid()) + " uses 8 of 8 MiB"));
}

TEST(Doctor, TriesAnEmbeddedDaemonWithoutStartingTheUsers) {
  const TempDir dir;
  const TempDir scratch;
  Environment embedded = with_simulated_gpus();
  embedded.insert({{"EVRING_SOCKET", std::nullopt},
                   {"EVRING_EMBEDDED_DIR", dir.path()},
                   {"TMPDIR", scratch.path()}});
  EXPECT_TRUE(has(output_of(cli({"doctor"}, embedded)), "ok       host"));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));

  std::filesystem::permissions(dir.path(), std::filesystem::perms::all);
  EXPECT_TRUE(has(cli({"doctor"}, embedded).out, "FAILED   socket"));

  embedded["EVRING_EMBEDDED_DIR"] = dir / "no/parent";
  EXPECT_TRUE(has(cli({"doctor"}, embedded).out, "FAILED   socket    no daemon can be started"));
}

}  // namespace
}  // namespace evring::test
