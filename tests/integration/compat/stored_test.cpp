// What the release has stored opens whole in the current code.
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <regex>
#include <string>
#include <vector>

#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "daemon/config/config.hpp"
#include "daemon/runtime/arena_state_file.hpp"
#include "shm/handle.hpp"
#include "tests/integration/compat/deployment.hpp"
#include "tests/integration/compat/puppet.hpp"
#include "tests/support/rpc.hpp"

namespace evring::test {
namespace {

class StoredByTheRelease : public NeedsRelease {};

// What `evring list` knows of each event, by its handle, in the fields that the release has.
std::map<std::string, std::string> list_events(const Deployment& deployment) {
  std::map<std::string, std::string> events;
  v1::ListEventsRequest request;
  do {
    const auto page = call<v1::ListEventsResponse>(deployment.socket(), "ListEvents", request);
    for (const v1::Event& event : page.events()) {
      const v1::Process& culprit = event.failure().culprit();
      events[event.handle()] = base::concat(
          event.name(), " in ", event.domain(), ": ", v1::Event::State_Name(event.state()),
          " sequence=", event.sequence(), " pending=", event.pending_records(),
          " holders=", event.holders(), " producers=", event.producers(),
          " kept=", static_cast<int>(event.kept()), " group=", event.group(),
          " label=", event.label(), " creator=", event.creator_pid(),
          " cause=", event.failure().cause(), " reason=", event.failure().reason(),
          " culprit=", culprit.pid(), ",", culprit.command(), ",", culprit.label());
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return events;
}

TEST_F(StoredByTheRelease, ArenaOpensWithAllItsEvents) {
  Deployment deployment(Version::kReleased);
  const std::string kept = deployment.keep("kept", "job", "by an operator");
  Puppet owner(Version::kReleased, "owner");
  owner.run({"create-in", "pending", "job", "gradients"});
  owner.run({"produce", "pending"});
  owner.run({"record", "pending"});
  owner.run({"promise", "pending"});
  owner.run({"create-in", "aborted", "other job", "batches"});
  owner.run({"record", "aborted"});
  owner.run({"abort", "aborted", "bad batch"});
  owner.run({"create", "lost"});
  Puppet victim(Version::kReleased, "victim");
  victim.run({"open", "lost"});
  victim.run({"promise", "lost"});
  victim.kill();
  const std::string aborted = owner.blamed_for("Aborted") + ": bad batch";
  ASSERT_EQ(owner.ask({"wait", "aborted", "2"}), aborted);
  ASSERT_EQ(owner.ask({"wait", "lost", "1"}), victim.blamed_for("ProducerLost"));
  ASSERT_TRUE(eventually([&] { return deployment.status().clients() == 1; }));
  const auto before = list_events(deployment);
  ASSERT_EQ(before.size(), 4);

  deployment.upgrade();
  EXPECT_EQ(list_events(deployment), before);

  Puppet reader(Version::kCurrent, "reader");
  reader.run({"open", "kept"});
  EXPECT_EQ(reader.ask({"export-text", "kept"}), kept);
  EXPECT_EQ(reader.ask({"info", "kept"}), "name=kept group=job label=by an operator sequence=0");
  reader.run({"open", "pending"});
  EXPECT_EQ(reader.ask({"info", "pending"}), "name=pending group=job label=gradients sequence=2");
  EXPECT_EQ(reader.ask({"query", "pending", "1"}), "completed");
  EXPECT_EQ(reader.ask({"query", "pending", "2"}), "pending");
  reader.run({"import", "aborted", owner.run({"export", "aborted"})});
  EXPECT_EQ(reader.ask({"query", "aborted", "1"}), "completed");
  EXPECT_EQ(reader.ask({"query", "aborted", "2"}), aborted);
  reader.run({"import", "lost", owner.run({"export", "lost"})});
  EXPECT_EQ(reader.ask({"query", "lost", "1"}), victim.blamed_for("ProducerLost"));

  // The new daemon also knows who owes the pending record, and which events go down with it.
  owner.kill();
  EXPECT_EQ(reader.ask({"wait", "pending", "2"}), owner.blamed_for("ProducerLost"));
  EXPECT_EQ(reader.ask({"wait", "kept", "1"}), owner.blamed_for("ProducerLost"));
}

TEST_F(StoredByTheRelease, HandlesOfEventsThatAreGoneKeepTheirOutcome) {
  Deployment deployment(Version::kReleased);
  const Puppet arena_holder(Version::kReleased, "holder");
  Puppet sender(Version::kReleased, "sender");
  sender.run({"create", "good"});
  sender.run({"record", "good"});
  sender.run({"create", "bad"});
  sender.run({"promise", "bad"});
  const std::string event = sender.run({"export-text", "good"});
  const std::string completed = sender.run({"export-fence-text", "good", "1"});
  const std::string failed = sender.run({"export-fence-text", "bad", "1"});
  sender.kill();
  ASSERT_TRUE(eventually([&] { return deployment.status().clients() == 1; }));
  ASSERT_TRUE(eventually([&] { return deployment.status().events() == 0; }));

  deployment.upgrade();
  Puppet receiver(Version::kCurrent, "receiver");
  receiver.run({"import", "good", receiver.run({"from-text", event})});
  EXPECT_EQ(receiver.ask({"query-latest", "good"}), "completed");
  EXPECT_EQ(receiver.ask({"query-fence", receiver.run({"from-text", completed})}), "completed");
  // Whether the cause is still known depends on whether the ring has been reused.
  const std::string outcome = receiver.ask({"query-fence", receiver.run({"from-text", failed})});
  EXPECT_TRUE(outcome == sender.blamed_for("ProducerLost") || outcome == "error: Expired")
      << outcome;
}

// Stands in for systemd's descriptor store, to the daemons that are started during its life.
class DescriptorStore {
 public:
  DescriptorStore() {
    const sockaddr_un address = base::unix_address(dir_ / "notify");
    base::checked(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                  "bind");
    test::apply({{"NOTIFY_SOCKET", dir_ / "notify"}});
  }
  DescriptorStore(const DescriptorStore&) = delete;
  DescriptorStore& operator=(const DescriptorStore&) = delete;
  ~DescriptorStore() { unsetenv("NOTIFY_SOCKET"); }

  // The first descriptor that a daemon has sent. Throws if there is none.
  StoredDescriptor take() {
    for (;;) {
      base::Packet packet = base::receive_packet(socket_.get()).value();
      if (std::smatch name; std::regex_search(packet.bytes, name, std::regex("FDNAME=(.*)"))) {
        return {name[1], std::move(packet.fd)};
      }
    }
  }

 private:
  TempDir dir_;
  base::UniqueFd socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};

TEST_F(StoredByTheRelease, ArenaWithNoClientComesBackFromSystemd) {
  DescriptorStore systemd;
  Deployment deployment(Version::kReleased);
  deployment.keep("kept", "job", "by an operator");
  const auto before = list_events(deployment);
  deployment.stop(SIGTERM);

  const StoredDescriptor arena = systemd.take();
  deployment.start(Version::kCurrent, &arena);
  deployment.await_arena();
  EXPECT_EQ(list_events(deployment), before);
  Puppet reader(Version::kCurrent, "reader");
  reader.run({"open", "kept"});
  EXPECT_EQ(reader.ask({"info", "kept"}), "name=kept group=job label=by an operator sequence=0");
}

TEST_F(StoredByTheRelease, StateFileNamesTheArenaToExpect) {
  Deployment deployment(Version::kReleased);
  const shm::ArenaId arena = shm::decode_text(deployment.keep("kept")).arena;
  const std::string domain = deployment.status().name();
  deployment.stop(SIGKILL);

  const daemon::ArenaStateFile state_file(base::state_file_of(deployment.socket()));
  EXPECT_EQ(state_file.awaited_by(domain), std::vector{arena});
}

std::string released_config() { return source_of(Version::kReleased) / "deploy/evringd.toml"; }
std::string every_key_config() {
  return source_of(Version::kCurrent) / "tests/integration/compat/every_key.toml";
}

TEST_F(StoredByTheRelease, ConfigFilesAreValidForBothDaemons) {
  for (const Version version : {Version::kReleased, Version::kCurrent}) {
    for (const std::string& config : {released_config(), every_key_config()}) {
      const CommandResult result =
          run_command({build_of(version) / "bin/evringd", "--check-config", "--config", config});
      EXPECT_EQ(result.exit_code, 0) << number_of(version) << ": " << result.err;
    }
  }
}

// The released file shows each key in a comment.
TEST_F(StoredByTheRelease, ConfigFileHasNoKeyThatGoesUntested) {
  const std::string released = read_file(released_config());
  const std::string tested = read_file(every_key_config());
  const std::regex commented_key("\n#(\\w+ = )");
  int keys = 0;
  for (std::sregex_iterator key(released.begin(), released.end(), commented_key), end; key != end;
       ++key, ++keys) {
    EXPECT_NE(tested.find("\n" + key->str(1)), std::string::npos) << key->str(1);
  }
  EXPECT_EQ(keys, 14);
}

TEST(ReleasedConfig, KeysKeepTheirMeaning) {
  const daemon::Config config = daemon::load_config(every_key_config());
  EXPECT_EQ(config.limits.events_per_domain, 4096);
  EXPECT_EQ(config.limits.clients_per_domain, 32);
  EXPECT_EQ(config.limits.domains, 3);
  EXPECT_EQ(config.limits.memory_mib, 512);
  EXPECT_EQ(config.limits.connections_per_domain, 100);
  EXPECT_EQ(config.limits.waits_per_domain, 200);
  EXPECT_EQ(config.limits.watch_queue, 16);
  EXPECT_EQ(config.limits.message_bytes, 8192);
  EXPECT_EQ(config.limits.name_bytes, 63);
  EXPECT_EQ(config.metrics.port, 9837);
  EXPECT_EQ(config.metrics.address, "::1");
  EXPECT_EQ(config.domain_of(0, {}), "team");
  EXPECT_EQ(config.domain_of(1001, {}), "team");
  EXPECT_EQ(config.domain_of(7, std::vector<gid_t>{0}), "team");
  EXPECT_EQ(config.domain_of(7, std::vector<gid_t>{2000}), "team");
  EXPECT_EQ(config.domain_of(7, std::vector<gid_t>{2001}), "other_team-2");
  EXPECT_EQ(config.domain_of(7, {}), "user:7");
}

}  // namespace
}  // namespace evring::test
