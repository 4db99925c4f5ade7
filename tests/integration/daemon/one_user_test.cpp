// Where SO_PEERCRED gives the asker's own credentials. This program has own_credentials.cpp linked
// in, and its daemons have it preloaded.
#include <fcntl.h>

#include "base/environment.hpp"
#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "tests/integration/daemon/users.hpp"

namespace evring::test {
namespace {

class UnknownPeers : public testing::Test {
 protected:
  UnknownPeers() {
    test::apply(
        {{"LD_PRELOAD", EVRING_OWN_CREDENTIALS},
         {"ASAN_OPTIONS", base::environment("ASAN_OPTIONS") + ":verify_asan_link_order=0"}});
  }
};

TEST_F(UnknownPeers, TheCulpritIsTheRecorderAndNotTheDaemon) {
  const Daemon daemon;
  in_child([] {
    Child recorder([](Channel& parent) {
      const Promise promise = Event({.name = "job"}).begin();
      parent.notify();
      sleep_until_killed();
    });
    recorder.await();
    const Event event = Event::open("job");
    const std::string culprit = base::concat("culprit: pid ", recorder.pid(), " ");
    recorder.kill();
    EXPECT_REFUSED(event.synchronize(), EVRING_PRODUCER_LOST, culprit);
  });
  EXPECT_NE(daemon.log().find(base::concat("serving user ", geteuid(), " alone")),
            std::string::npos);
}

TEST_F(UnknownPeers, AnotherUserIsKeptOutAndToldWhy) {
  if (!can_change_user()) {
    GTEST_SKIP() << "acting as another user takes root";
  }
  const SharedDaemon daemon;
  daemon.create("job");
  as(kAlice, [&] {
    EXPECT_REFUSED(Event::open("job"), EVRING_PERMISSION_DENIED, "only the user who runs it");
    EXPECT_REFUSED(base::connect_to(base::descriptor_socket_of(daemon.socket()), SOCK_SEQPACKET),
                   EVRING_PERMISSION_DENIED, "only the user who runs it");
  });
}

TEST_F(UnknownPeers, TheDaemonRefusesAnInheritedSocketThatOthersCanReach) {
  const TempDir dir;
  const std::string path = dir / "socket";
  const sockaddr_un address = base::unix_address(path);
  const base::UniqueFd listener(checked(socket(AF_UNIX, SOCK_STREAM, 0), "socket"));
  checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "bind");
  checked(listen(listener.get(), 1), "listen");
  std::filesystem::permissions(path, std::filesystem::perms{0666});
  const Transcript log;
  Process daemon([&] {
    dup2(log.fd(), STDERR_FILENO);
    checked(fcntl(dup2(listener.get(), 3), F_SETFD, 0), "pass the socket");
    test::apply({{"LISTEN_FDS", "1"}, {"LISTEN_PID", std::to_string(getpid())}});
    return exec({program_path("evringd"), "--socket", path});
  });
  EXPECT_EQ(daemon.wait(), 1);
  EXPECT_NE(log.text().find("give the socket mode 0600"), std::string::npos) << log.text();
}

TEST_F(UnknownPeers, TheLibraryTrustsNoEmbeddedDaemonInAFolderThatIsNoLongerPrivate) {
  const Daemon daemon;
  in_child([&] {
    test::apply({{"EVRING_SOCKET", std::nullopt}, {"EVRING_EMBEDDED_DIR", daemon.dir().path()}});
    const Event first;
    std::filesystem::permissions(daemon.dir().path(), std::filesystem::perms{0777});
    EXPECT_REFUSED(Event::open("job"), EVRING_PERMISSION_DENIED, "with mode 0700");
  });
}

}  // namespace
}  // namespace evring::test
