#include <fcntl.h>
#include <sys/un.h>

#include <latch>
#include <set>
#include <sstream>

#include "base/unix_socket.hpp"
#include "daemon/runtime/snapshot.hpp"
#include "shm/handle.hpp"
#include "tests/integration/cli/fixture.hpp"
#include "tests/integration/metrics/scrape.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/raw_client.hpp"

namespace evring::test {
namespace {

using base::concat;

// A series of the test's own domain.
std::string own(std::string_view name, std::string_view labels = "") {
  return concat(name, "{", labels, "domain=\"user:", getuid(), "\"}");
}

std::string breaks_by(std::string_view cause) {
  return own("evring_breaks_total", concat("cause=\"", cause, "\","));
}

std::string data_file(std::string_view name) {
  return build_root() / "tests/integration/metrics" / name;
}

// The local addresses of a process's listening TCP sockets, in the kernel's hex, without ports.
Words listening_addresses(pid_t pid) {
  std::set<std::string> sockets;
  for (const auto& descriptor : std::filesystem::directory_iterator(proc_folder(pid) / "fd")) {
    std::error_code closed;
    sockets.insert(read_symlink(descriptor, closed));
  }
  Words addresses;
  std::istringstream table(read_file(proc_folder(pid) / "net/tcp"));
  for (std::string line; std::getline(table, line);) {
    std::istringstream row(line);
    const Words columns(std::istream_iterator<std::string>(row), {});
    if (columns.at(3) == "0A" && sockets.contains("socket:[" + columns.at(9) + "]")) {
      addresses.push_back(columns[1].substr(0, 8));
    }
  }
  return addresses;
}

bool has_http_threads(pid_t pid) {
  const std::filesystem::directory_iterator threads(proc_folder(pid) / "task");
  return std::any_of(begin(threads), end(threads), [](const std::filesystem::path& thread) {
    return read_file(thread / "comm").starts_with("civetweb");
  });
}

std::set<std::string> series_named_in(const std::string& text) {
  std::set<std::string> names;
  for (auto at = text.find("evring_"); at != std::string::npos; at = text.find("evring_", at + 1)) {
    names.insert(text.substr(at, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at) - at));
  }
  return names;
}

TEST(Metrics, AreOffUnlessAskedForAndThenOnLoopback) {
  Daemon plain({.config = "metrics.address = '127.0.0.1'"});
  EXPECT_EQ(listening_addresses(plain.pid()), Words{});
  EXPECT_FALSE(has_http_threads(plain.pid()));

  MeteredDaemon metered;
  EXPECT_EQ(listening_addresses(metered.pid()), Words{"0100007F"});
  EXPECT_EQ(metered.value_of("evring_build_info{version=\"" EVRING_VERSION_TEXT "\"}"), 1);
  EXPECT_TRUE(has_http_threads(metered.pid()));
  EXPECT_EQ(metered.stop(), 0);
}

TEST(Metrics, TheCommandLineOverridesTheFile) {
  Daemon daemon({.config = "metrics.address = '127.0.0.2'",
                 .arguments = {"--metrics-port", "0", "--metrics-address", "127.0.0.3"}});
  EXPECT_EQ(listening_addresses(daemon.pid()), Words{"0300007F"});
}

TEST(Metrics, APortThatCannotBeHadIsAClearError) {
  const MeteredDaemon first;
  const TempDir dir;
  const Words second = {program_path("evringd"), "--socket", dir / "socket"};
  EXPECT_TRUE(exits(run_command(second + Words{"--metrics-port", first.port()}), 1,
                    "cannot serve metrics on " + first.endpoint() + ": Address already in use"));
  EXPECT_FALSE(std::filesystem::exists(dir / "socket"));
  EXPECT_TRUE(exits(run_command(second + Words{"--metrics-port", "65536"}), 2, "--metrics-port"));
  EXPECT_TRUE(exits(run_command(second + Words{"--metrics-address", "localhost:1"}), 2,
                    "must be an IP address"));
}

// Starts a daemon on a taken port, with a descriptor as systemd passes it. Returns its status.
v1::Status status_without_metrics(const TempDir& dir, int fd, const std::string& name) {
  const MeteredDaemon first;
  const Transcript log;
  const std::string port = first.port();
  Process second([&] {
    dup2(log.fd(), STDERR_FILENO);
    checked(fcntl(dup2(fd, 3), F_SETFD, 0), "pass the descriptor");
    test::apply(
        {{"LISTEN_FDS", "1"}, {"LISTEN_PID", std::to_string(getpid())}, {"LISTEN_FDNAMES", name}});
    return exec({program_path("evringd"), "--socket", dir / "socket", "--metrics-port", port});
  });
  EXPECT_TRUE(eventually([&] { return has(log.text(), " serves ") || !second.running(); }));
  EXPECT_TRUE(has(log.text(), "Address already in use; going on without metrics"));
  return call<v1::Status>(dir / "socket", "GetStatus", v1::GetStatusRequest());
}

TEST(Metrics, ATakenPortDoesNotKeepADaemonFromItsStoredArenas) {
  const shm::Arena arena = shm::Arena::create({.events = 64, .clients = 4});
  const std::string name = concat("arena.", shm::to_text(arena.id()), ".user=", getuid());
  EXPECT_EQ(status_without_metrics(TempDir(), arena.fd(), name).domains(0).arenas(), 1);
}

TEST(Metrics, ATakenPortDoesNotKeepADaemonFromTheArenasOfItsClients) {
  const MeteredDaemon rival;
  Daemon first;
  const Child client([](Channel& parent) {
    const Event event({.name = "held"});
    parent.notify();
    sleep_until_killed();
  });
  client.await();
  first.kill();
  Command second(
      {program_path("evringd"), "--socket", first.socket(), "--metrics-port", rival.port()});
  ASSERT_TRUE(
      eventually([&] { return has(second.err(), " serves ") || !second.process().running(); }));
  ASSERT_TRUE(has(second.err(), "going on without metrics"));
  in_child([] { Event::open("held", kHangGuard); });
}

TEST(Metrics, ATakenPortDoesNotKeepADaemonFromAnInheritedSocket) {
  const TempDir dir;
  const base::UniqueFd listener(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::string(dir / "socket").copy(address.sun_path, sizeof address.sun_path - 1);
  checked(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "bind");
  checked(listen(listener.get(), 1), "listen");
  EXPECT_EQ(status_without_metrics(dir, listener.get(), "socket").domains_size(), 1);
}

TEST(Metrics, CountARingThatAGpuMayStillWriteTo) {
  const MeteredDaemon daemon;
  const shm::Handle handle = shm::decode_text(daemon.create("event").handle());
  const shm::Arena arena = fetch_arena(daemon.socket());
  // As a stream's record leaves it.
  arena.ring(handle.ring).write = (handle.base + 1) | shm::kOnGpu;
  call<v1::Event>(daemon.socket(), "AbortEvent", about<v1::AbortEventRequest>("event"));
  EXPECT_EQ(daemon.value_of(own("evring_retired_rings")), 1);
}

TEST(Metrics, FollowEventsRecordsAndWaitsUntilTheirRecorderDies) {
  const MeteredDaemon daemon;
  daemon.create("kept");
  Child recorder([](Channel& parent) {
    Event event({.name = "slow"});
    const std::array promises = {event.begin(), event.begin()};
    event.record(kHost);
    {
      const Event closed;
    }
    parent.notify();
    sleep_until_killed();
  });
  recorder.await();
  const base::Instant began = base::Clock::now();
  Child waiter([&] { EXPECT_REFUSED(daemon.wait("slow"), EVRING_PRODUCER_LOST, ""); });
  const auto oldest = [&] { return daemon.value_of(own("evring_oldest_wait_seconds")); };
  const auto seconds_since = [](base::Instant then) {
    return std::chrono::duration<double>(base::Clock::now() - then).count();
  };
  ASSERT_TRUE(eventually([&] { return oldest() > 0.2; }));
  const base::Instant second_began = base::Clock::now();
  Child holder(
      [] { EXPECT_REFUSED(Event::open("slow").fence(2).synchronize(), EVRING_PRODUCER_LOST, ""); });

  EXPECT_TRUE(daemon.comes_to_show(own("evring_waits"), 2));
  EXPECT_EQ(daemon.value_of(own("evring_events")), 2);
  EXPECT_EQ(daemon.value_of(own("evring_clients")), 2);
  EXPECT_EQ(daemon.value_of(own("evring_pending_records")), 2);
  EXPECT_EQ(daemon.value_of(own("evring_memory_bytes")), domain_status(daemon).memory_bytes());
  EXPECT_EQ(daemon.value_of(breaks_by("ProducerLost")), 0);
  EXPECT_TRUE(eventually([&] {
    const double age = oldest();
    return age > seconds_since(second_began) && age < seconds_since(began);
  }));

  recorder.kill();
  waiter.join();
  holder.join();
  EXPECT_TRUE(daemon.comes_to_show(own("evring_clients"), 0));
  EXPECT_EQ(daemon.value_of(own("evring_events")), 1);
  EXPECT_EQ(daemon.value_of(own("evring_pending_records")), 0);
  EXPECT_EQ(daemon.value_of(own("evring_waits")), 0);
  EXPECT_EQ(oldest(), 0);
  EXPECT_EQ(daemon.value_of(breaks_by("ProducerLost")), 1);
}

TEST(Metrics, CountEachBreakOnceByItsCause) {
  const MeteredDaemon daemon;
  in_child([&] {
    Event first({.group = "job"});
    const Event second({.group = "job"});
    first.abort("once");
    EXPECT_REFUSED(second.fence(1).synchronize(), EVRING_ABORTED, "once");
    first.abort("twice");
    std::optional<Event> producer(EventOptions{.name = "short", .producer = true});
    Child consumer([](Channel& parent) {
      const Event event = Event::open("short");
      parent.notify();
      EXPECT_REFUSED(event.fence(1).synchronize(), EVRING_PRODUCER_CLOSED, "");
    });
    consumer.await();
    producer.reset();
    consumer.join();
  });
  EXPECT_TRUE(daemon.comes_to_show(breaks_by("ProducerClosed"), 1));
  EXPECT_EQ(daemon.value_of(breaks_by("Aborted")), 2);
  EXPECT_EQ(daemon.value_of(breaks_by("ProducerLost")), 0);
}

TEST(Metrics, CountCallsAndRefusalsButNoMethodThatACallerInvents) {
  const MeteredDaemon daemon("limits = { events_per_domain = 64, connections_per_domain = 100 }");
  for (int i = 0; i < 64; ++i) {
    daemon.create(concat("event ", i));
  }
  EXPECT_REFUSED(daemon.create("one more"), EVRING_QUOTA_EXCEEDED, "");
  v1::GetStatusRequest foreign;
  foreign.set_domain("other");
  EXPECT_REFUSED(call<v1::Status>(daemon.socket(), "GetStatus", foreign), EVRING_PERMISSION_DENIED,
                 "");
  EXPECT_REFUSED(daemon.wait("missing"), EVRING_NOT_FOUND, "");
  EXPECT_THROW(call<v1::Status>(daemon.socket(), "Invented", foreign), base::Error);

  EXPECT_EQ(daemon.value_of(R"(evring_rpcs_total{method="CreateEvent",result="Ok"})"), 64);
  EXPECT_EQ(daemon.value_of(R"(evring_rpcs_total{method="WaitEvent",result="NotFound"})"), 1);
  EXPECT_EQ(daemon.value_of(R"(evring_rpc_duration_seconds_count{method="CreateEvent"})"), 65);
  EXPECT_GT(daemon.value_of(R"(evring_rpc_duration_seconds_sum{method="CreateEvent"})"), 0);
  EXPECT_EQ(daemon.value_of(R"(evring_refusals_total{reason="quota"})"), 1);
  EXPECT_EQ(daemon.value_of(R"(evring_refusals_total{reason="permission"})"), 1);
  EXPECT_EQ(daemon.value_of(R"(evring_refusals_total{reason="connection"})"), 0);
  EXPECT_EQ(daemon.value_of("evring_events_limit"), 64);
  EXPECT_FALSE(has(daemon.scrape(), R"(seconds_count{method="WaitEvent"})"));
  EXPECT_FALSE(has(daemon.scrape(), "Invented"));

  std::vector<base::Connection> idle;
  while (idle.size() <= 100) {
    idle.push_back(base::connect_to(daemon.socket(), SOCK_STREAM));
  }
  EXPECT_TRUE(eventually(
      [&] { return daemon.value_of(R"(evring_refusals_total{reason="connection"})") >= 1; }));
}

TEST(Metrics, ScrapersThatStallOrBabbleHoldUpNoCall) {
  const MeteredDaemon daemon;
  std::vector<base::UniqueFd> silent;
  while (silent.size() < 8) {
    silent.push_back(daemon.dial());
  }
  in_child([] { EXPECT_TRUE(Event({.name = "served"}).record(kHost).query()); });
  silent.clear();
  EXPECT_TRUE(has(daemon.reply_to("\xFF\x01 nonsense\r\n\r\n"), " 400 "));
  EXPECT_TRUE(has(daemon.reply_to("GET /evringd.toml HTTP/1.0\r\n\r\n"), " 404 "));
  EXPECT_EQ(daemon.value_of("evring_domains"), 1);
}

TEST(Metrics, AStuckDomainIsReportedAndHidesNoOther) {
  const TempDir dir;
  std::latch freed(1);
  daemon::DomainRegistry registry({}, dir / "state", false);
  registry.open("stuck")->post([&](daemon::Domain&) { freed.wait(); });
  registry.open("well")->post([](daemon::Domain& domain) { domain.events().create("one", {}); });
  daemon::SnapshotTaker snapshots(registry);
  EXPECT_TRUE(eventually([&] {
    const auto domains = snapshots.take();
    EXPECT_FALSE(domains.at("stuck"));
    return domains.at("well") && domains.at("well")->events == 1;
  }));
  freed.count_down();
  EXPECT_TRUE(eventually([&] { return snapshots.take().at("stuck").has_value(); }));
}

TEST(Metrics, TheAlertsAndTheManualNameTheSeriesThatThereAre) {
  const MeteredDaemon daemon;
  daemon.create("event");
  std::set<std::string> exported = series_named_in(daemon.scrape());
  const std::set<std::string> alerted = series_named_in(read_file(data_file("alerts.yml")));
  EXPECT_GT(alerted.size(), 10);
  for (const std::string& name : alerted) {
    EXPECT_TRUE(exported.contains(name)) << name;
  }
  for (const char* part : {"_bucket", "_count", "_sum"}) {
    exported.erase(concat("evring_rpc_duration_seconds", part));
  }
  const std::string manual = read_file(data_file("monitoring.md"));
  EXPECT_EQ(series_named_in(manual.substr(0, manual.find("## Alerts"))), exported);
}

TEST(Metrics, PromtoolAcceptsThePageAndTheAlertsFireWhenTheyShould) {
  if (run_command({"promtool", "--version"}).exit_code != 0) {
    GTEST_SKIP() << "promtool is not installed";
  }
  const MeteredDaemon daemon;
  daemon.create("event");
  const std::string page = daemon.dir() / "page";
  // The HTTP server describes itself in series that break promtool's rules for names.
  write_file(page, daemon.scrape());
  const char* lint = "grep evring_ \"$0\" | promtool check metrics";
  EXPECT_TRUE(exits(run_command({"sh", "-c", lint, page}), 0));
  EXPECT_TRUE(exits(run_command({"promtool", "check", "rules", data_file("alerts.yml")}), 0));
  EXPECT_TRUE(exits(run_command({"promtool", "test", "rules", data_file("alerts_test.yml")}), 0));
}

}  // namespace
}  // namespace evring::test
