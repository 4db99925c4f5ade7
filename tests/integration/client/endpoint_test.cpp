// Finding a daemon: one that is missing, one that is silent, and the embedded one.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <evring/evring.hpp>

#include "base/socket_files.hpp"
#include "tests/integration/client/mock_daemon.hpp"
#include "tests/support/cgroup.hpp"
#include "tests/support/child.hpp"
#include "tests/support/container.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/raw_client.hpp"
#include "tests/support/rpc.hpp"

namespace evring::test {
namespace {

namespace fs = std::filesystem;

// A folder for an embedded daemon, which the environment names. The daemon is killed with it.
class EmbeddedFolder {
 public:
  explicit EmbeddedFolder(std::string name = "embedded") : name_(std::move(name)) {
    test::apply({{"EVRING_EMBEDDED_DIR", path()}, {"EVRING_SOCKET", std::nullopt}});
  }
  EmbeddedFolder(const EmbeddedFolder&) = delete;
  EmbeddedFolder& operator=(const EmbeddedFolder&) = delete;
  ~EmbeddedFolder() {
    while (is_served()) {
      kill(pid(), SIGKILL);
    }
  }

  [[nodiscard]] std::string path() const { return parent_ / name_; }
  [[nodiscard]] std::string socket() const { return base::socket_in(path()); }
  [[nodiscard]] pid_t pid() const { return std::stoi(read_file(base::lock_file_of(socket()))); }

  [[nodiscard]] bool is_served() const {
    try {
      base::connect_to(socket(), SOCK_STREAM);
      return true;
    } catch (const base::Error&) {
      return false;
    }
  }

  // As the library starts it, but with little patience. Returns a descriptor of the process.
  [[nodiscard]] base::UniqueFd start_impatient_daemon() const {
    checked(mkdir(path().c_str(), 0700), "mkdir");
    run_command({program_path("evringd"), "--embedded", "--idle-exit", "2", "--socket", socket()});
    return process();
  }

  [[nodiscard]] base::UniqueFd process() const {
    return base::UniqueFd(static_cast<int>(checked(syscall(SYS_pidfd_open, pid(), 0), "pidfd")));
  }

 private:
  TempDir parent_;
  std::string name_;
};

bool ends_within(const base::UniqueFd& process, base::Nanos time) {
  return base::wait_for(process.get(), POLLIN, base::Deadline::after(time));
}

void expect_all_unavailable(const char* timeout, const std::string& words) {
  in_child([&] {
    test::apply({{"EVRING_DAEMON_TIMEOUT", timeout}});
    EXPECT_REFUSED(Event(), EVRING_UNAVAILABLE, words);
    EXPECT_REFUSED(Event::open("name", kForever), EVRING_UNAVAILABLE, words);
  });
}

TEST(NoDaemon, AMissingSocketFailsAtOnceAndStartsNoOtherDaemon) {
  const EmbeddedFolder unused;
  const TempDir dir;
  test::apply({{"EVRING_SOCKET", dir / "missing.sock"}});
  expect_all_unavailable("1000", "no daemon listens on " + dir / "missing.sock");
  EXPECT_FALSE(fs::exists(unused.path()));
  EXPECT_TRUE(fs::is_empty(dir.path()));
}

TEST(NoDaemon, ADeadDaemonIsWaitedForAndNotReplaced) {
  const EmbeddedFolder unused;
  Daemon daemon;
  daemon.kill();
  expect_all_unavailable("0.1", "within 0.1 s: no daemon listens");
  EXPECT_FALSE(fs::exists(unused.path()));
}

TEST(NoDaemon, ADaemonsRefusalStartsNoOtherDaemon) {
  const EmbeddedFolder unused;
  const Daemon daemon({.config = "limits.clients_per_domain = 1"});
  in_child([] {
    attach();
    in_child([] { EXPECT_REFUSED(Event(), EVRING_QUOTA_EXCEEDED, "clients_per_domain"); });
  });
  EXPECT_FALSE(fs::exists(unused.path()));
}

TEST(NoDaemon, BadSettingsAreNamed) {
  const TempDir dir;
  in_child([&] {
    test::apply({{"EVRING_SOCKET", dir / std::string(200, 'x')}});
    for (const char* timeout : {"0", "-1", "5s", "nan", "1e999"}) {
      test::apply({{"EVRING_DAEMON_TIMEOUT", timeout}});
      EXPECT_REFUSED(attach(), EVRING_INVALID_ARGUMENT, "EVRING_DAEMON_TIMEOUT") << timeout;
    }
    test::apply({{"EVRING_DAEMON_TIMEOUT", std::nullopt}});
    EXPECT_REFUSED(attach(), EVRING_INVALID_ARGUMENT, "socket path");
  });
}

TEST(SilentDaemon, AStoppedOneIsUnavailableUntilItRunsAgain) {
  Daemon daemon;
  daemon.suspend();
  Child client([](Channel& parent) {
    test::apply({{"EVRING_DAEMON_TIMEOUT", "0.5"}});
    EXPECT_REFUSED(Event(), EVRING_UNAVAILABLE, "within 0.5 s: the daemon is silent");
    EXPECT_REFUSED(Event::open("name", kForever), EVRING_UNAVAILABLE, "the daemon is silent");
    parent.notify();
    EXPECT_TRUE(eventually([] { return evring_attach() == EVRING_OK; }));
    EXPECT_TRUE(Event().record(kHost).query());
  });
  client.await();
  daemon.resume();
  client.join();
}

TEST(SilentDaemon, WhateverElseListensIsUnavailableInTime) {
  const std::string opening = http2::settings() + http2::headers(1, {{":status", "200"}}, false);
  const std::string success = http2::headers(1, {{"grpc-status", "0"}}, true);
  const std::vector<std::function<void(int)>> listeners = {
      [](int) {},
      [](int fd) { close(fd); },
      [](int fd) { say(fd, "HTTP/1.1 400 Bad Request\r\n\r\n"); },
      [](int fd) { say(fd, std::string(10'000, '\xFF')); },
      [&](int fd) { say(fd, opening); },
      [&](int fd) { say(fd, opening + success); },
      [&](int fd) { say(fd, opening + http2::message(1, "\xFF\xFF", false) + success); },
      [&](int fd) {  // Never silent, and never finished.
        for (say(fd, opening); say(fd, http2::message(1, "more", false));) {
        }
      },
  };
  for (std::size_t i = 0; i < listeners.size(); ++i) {
    SCOPED_TRACE(i);
    const MockDaemon mock(listeners[i]);
    expect_all_unavailable("0.1", "no answer from " + mock.socket() + " within 0.1 s");
  }
}

TEST(Embedded, StartsOnFirstUseAndTakesNothingOfItsParents) {
  const EmbeddedFolder folder;
  in_child([&] {
    EXPECT_EQ(socket_path(), folder.socket());
    EXPECT_FALSE(fs::exists(folder.path()));

    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_NONBLOCK), "pipe2");
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      dup2(ends[1], standard);
    }
    EXPECT_TRUE(Event().record(kHost).query());
    for (const int writer : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ends[1]}) {
      close(writer);
    }
    char byte = 0;
    EXPECT_EQ(read(ends[0], &byte, 1), 0) << "the daemon keeps an inherited descriptor";

    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a child is left";
    EXPECT_NE(getsid(folder.pid()), getsid(0));
    EXPECT_EQ(fs::read_symlink(proc_folder(folder.pid()) / "cwd"), "/");
    EXPECT_EQ(fs::status(folder.path()).permissions(), fs::perms::owner_all);
  });
  EXPECT_TRUE(call<v1::Status>(folder.socket(), "GetStatus", v1::GetStatusRequest()).embedded());
}

TEST(Embedded, DoesNotSpeakToSystemdForTheServiceThatStartedIt) {
  const EmbeddedFolder folder;
  const TempDir dir;
  const base::UniqueFd manager(checked(socket(AF_UNIX, SOCK_DGRAM, 0), "socket"));
  const sockaddr_un address = base::unix_address(dir / "notify");
  checked(bind(manager.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  in_child([&] {
    test::apply({{"NOTIFY_SOCKET", dir / "notify"}});
    attach();
  });
  std::array<char, 128> heard{};
  EXPECT_EQ(recv(manager.get(), heard.data(), heard.size() - 1, MSG_DONTWAIT), -1) << heard.data();
}

TEST(Embedded, RacingProcessesShareOne) {
  const EmbeddedFolder folder;
  std::deque<Child> racers;
  for (int i = 0; i < 16; ++i) {
    racers.emplace_back([](Channel& parent) {
      parent.await();
      const Event event;
      parent.send(event.ipc_handle());
      sleep_until_killed();
    });
  }
  std::ranges::for_each(racers, &Child::notify);
  std::vector<Handle> handles(racers.size());
  std::ranges::transform(racers, handles.begin(),
                         [](const Child& racer) { return racer.receive<Handle>(); });
  in_child([&] {
    for (const Handle& handle : handles) {
      EXPECT_FALSE(Event::from_ipc_handle(handle).info().finished);
    }
  });
  const std::string log = read_file(base::log_file_of(folder.socket()));
  EXPECT_EQ(log.find(" serves "), log.rfind(" serves ")) << log;
}

void expect_folder_refused(const EmbeddedFolder& folder) {
  in_child([&] { EXPECT_REFUSED(Event(), EVRING_PERMISSION_DENIED, folder.path()); });
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(Embedded, RefusesAFolderThatOthersCanEnterOrRedirect) {
  const EmbeddedFolder folder;
  fs::create_directory(folder.path());
  for (const mode_t mode : {0777, 0750, 0701}) {
    checked(chmod(folder.path().c_str(), mode), "chmod");
    expect_folder_refused(folder);
  }
  const TempDir target;
  fs::remove(folder.path());
  fs::create_directory_symlink(target.path(), folder.path());
  expect_folder_refused(folder);
}

TEST(Embedded, RefusesAnotherUsersFolder) {
  const EmbeddedFolder folder;
  checked(mkdir(folder.path().c_str(), 0700), "mkdir");
  if (chown(folder.path().c_str(), geteuid() + 1, getegid()) != 0) {
    GTEST_SKIP() << "giving a folder away takes root";
  }
  expect_folder_refused(folder);
}

TEST(Embedded, ExitsWhenIdleButNotWhileItHasANameOrAClient) {
  v1::CreateEventRequest create;
  create.set_name("kept");
  const EmbeddedFolder with_name;
  const base::UniqueFd name_daemon = with_name.start_impatient_daemon();
  call<v1::Event>(with_name.socket(), "CreateEvent", create);

  const EmbeddedFolder with_client;
  const base::UniqueFd client_daemon = with_client.start_impatient_daemon();
  Child client([](Channel& parent) {
    attach();
    parent.notify();
    sleep_until_killed();
  });
  client.await();

  // This one is used last, so by its end the other two have had time to make their mistake.
  const EmbeddedFolder idle;
  const base::UniqueFd idle_daemon = idle.start_impatient_daemon();
  in_child([] { const Event event({.name = "gone"}); });
  EXPECT_TRUE(ends_within(idle_daemon, kHangGuard));
  EXPECT_FALSE(fs::exists(idle.socket()));
  EXPECT_FALSE(ends_within(name_daemon, {}));
  EXPECT_FALSE(ends_within(client_daemon, {}));

  v1::DeleteEventRequest remove;
  remove.set_name("kept");
  call<v1::DeleteEventResponse>(with_name.socket(), "DeleteEvent", remove);
  client.kill();
  EXPECT_TRUE(ends_within(name_daemon, kHangGuard));
  EXPECT_TRUE(ends_within(client_daemon, kHangGuard));
}

// A child's body: keeps an event named "step", and goes on using the daemon each time it is told.
void run_job(Channel& parent) {
  const Event step({.name = "step"});
  for (std::deque<Event> more;;) {
    parent.notify();
    parent.await();
    more.resize(more.size() + 200);
    more.emplace_back(EventOptions{.name = std::to_string(more.size())});
  }
}

TEST(Embedded, PutsBackAFolderThatIsRemovedOrMovedUnderAJob) {
  const EmbeddedFolder folder;
  Child job(run_job);
  job.await();
  const pid_t daemon = folder.pid();
  for (const bool is_moved : {false, true}) {
    if (is_moved) {
      fs::rename(folder.path(), folder.path() + ".old");
    } else {
      fs::remove_all(folder.path());
    }
    job.notify();
    in_child([] { EXPECT_NO_THROW(Event::open("step")); });
    job.await();
    EXPECT_EQ(folder.pid(), daemon);
    EXPECT_NE(read_file(base::state_file_of(folder.socket())), "");
  }
}

TEST(Embedded, GivesWayToOneThatTookItsPlaceWhileItWasStopped) {
  const EmbeddedFolder folder;
  Child job(run_job);
  job.await();
  const pid_t first = folder.pid();
  const base::UniqueFd process = folder.process();
  kill(first, SIGSTOP);
  fs::remove_all(folder.path());
  in_child([] { attach(); });
  kill(first, SIGCONT);
  EXPECT_TRUE(ends_within(process, kHangGuard));
  in_child([] { EXPECT_NO_THROW(Event::open("step", kHangGuard)); });
  job.notify();
  job.await();
}

TEST(Embedded, RestsWhileItsClientsDo) {
  const EmbeddedFolder folder;
  Child job(run_job);
  job.await();
  EXPECT_TRUE(comes_to_rest(folder.pid(), "evringd"));
  EXPECT_TRUE(comes_to_rest(folder.pid(), "domain"));
}

// Starts the embedded daemon from inside the cgroup, and returns when that has been done.
std::unique_ptr<Child> start_job_in(const FreezableCgroup& cgroup) {
  auto job = std::make_unique<Child>([&](Channel& parent) {
    cgroup.add(getpid());
    run_job(parent);
  });
  job->await();
  return job;
}

TEST(Embedded, ADeathIsToldWhileTheJobThatStartedItIsSuspended) {
  FreezableCgroup::with_each([](const FreezableCgroup& cgroup) {
    const EmbeddedFolder folder;
    const auto starter = start_job_in(cgroup);
    Child producer([](Channel& parent) {
      const Event event({.name = "other job", .producer = true});
      parent.notify();
      sleep_until_killed();
    });
    producer.await();
    Child waiter([](Channel& parent) {
      const Event event = Event::open("other job");
      parent.notify();
      EXPECT_THROW(event.fence(1).synchronize(kHangGuard / 2), ProducerLost);
      EXPECT_NO_THROW(Event::open("step"));
    });
    waiter.await();
    cgroup.freeze();
    producer.kill();
    waiter.join();
    cgroup.thaw();
    starter->notify();
    starter->await();
  });
}

TEST(Embedded, AJobCanStartWhileTheOneThatStartedItIsSuspended) {
  FreezableCgroup::with_each([](const FreezableCgroup& cgroup) {
    const EmbeddedFolder folder;
    const auto starter = start_job_in(cgroup);
    cgroup.freeze();
    in_child([] { EXPECT_NO_THROW(Event({.name = "new job"})); });
    cgroup.thaw();
    in_child([] { EXPECT_NO_THROW(Event::open("step", kHangGuard / 2)); });
  });
}

TEST(Embedded, AJobCanStartEvenIfTheSuspensionComesDuringItsFirstCall) {
  FreezableCgroup::with_each([](const FreezableCgroup& cgroup) {
    const EmbeddedFolder folder;
    const auto starter = start_job_in(cgroup);
    checked(kill(folder.pid(), SIGSTOP), "kill");  // Keeps the call open until the freeze.
    Child job([] { EXPECT_NO_THROW(Event({.name = "new job"})); });
    EXPECT_TRUE(eventually([&] { return is_asleep(job.pid()); }));
    cgroup.freeze();
    job.join();
    cgroup.thaw();
  });
}

TEST(Embedded, EndsAndLeavesNothingIfItsFolderIsRemovedAfterTheJob) {
  const EmbeddedFolder folder;
  in_child([] { attach(); });
  const base::UniqueFd process = folder.process();
  fs::remove_all(folder.path());
  EXPECT_TRUE(ends_within(process, kHangGuard));
  EXPECT_FALSE(fs::exists(folder.path()));
}

TEST(Embedded, TakesNoSoftLimitFromItsStarterAndIsNotStartedUnderAHardOne) {
  const EmbeddedFolder folder;
  constexpr rlim_t kLittle = 100 << 20;
  in_child([] {
    const rlimit hard{kLittle, kLittle};
    checked(setrlimit(RLIMIT_FSIZE, &hard), "setrlimit");
    EXPECT_REFUSED(Event(), EVRING_UNAVAILABLE, "`ulimit -f` is 100 MiB");
  });
  EXPECT_FALSE(folder.is_served());
  in_child([] {
    const rlimit soft{kLittle, RLIM_INFINITY};
    checked(setrlimit(RLIMIT_FSIZE, &soft), "setrlimit");
    EXPECT_TRUE(Event().record(kHost).query());
  });
}

TEST(Attaching, AProcessWithNoRoomForTheArenaIsToldAtOnceAndTakesOneSlot) {
  if (!kMemoryIsMeasurable) {
    GTEST_SKIP() << "AddressSanitizer needs terabytes";
  }
  const Daemon daemon;
  in_child([] {
    const rlimit limit{512 << 20, 512 << 20};
    checked(setrlimit(RLIMIT_AS, &limit), "setrlimit");
    EXPECT_REFUSED(attach(), EVRING_QUOTA_EXCEEDED, "ulimit -v");
  });
  EXPECT_LE(domain_status(daemon).clients(), 1U);
}

TEST(Embedded, AHandleStillTellsItsOutcomeAfterTheIdleExit) {
  const EmbeddedFolder folder;
  const base::UniqueFd daemon = folder.start_impatient_daemon();
  Child worker([](Channel& parent) {
    parent.send(Event().record(kHost).ipc_handle());
    Promise promise = Event().begin();
    parent.send(promise.fence().ipc_handle());
    promise.fail("on purpose");
  });
  const auto completed = worker.receive<Handle>();
  const auto failed = worker.receive<Handle>();
  worker.join();
  ASSERT_TRUE(ends_within(daemon, kHangGuard));
  in_child([&] {
    EXPECT_TRUE(Event::from_ipc_handle(completed).query());
    EXPECT_REFUSED(Event::from_ipc_handle(failed).query(), EVRING_ABORTED, "on purpose");
    EXPECT_TRUE(Event().record(kHost).query());
  });
}

TEST(Embedded, ServesFromAFolderTooDeepForASocketsAddress) {
  const EmbeddedFolder folder(std::string(200, 'd'));
  in_child([] { EXPECT_TRUE(Event({.name = "deep"}).record(kHost).query()); });
}

TEST(Embedded, KeepsItsJobWhenTheSystemsDaemonIsInstalled) {
  if (!may_unshare(CLONE_NEWNS | CLONE_NEWNET)) {
    GTEST_SKIP() << "needs the privilege to make namespaces";
  }
  in_child([] {
    const std::string usual = "/tmp/evring-" + std::to_string(geteuid());
    mkdir(usual.c_str(), 0700);
    checked(unshare(CLONE_NEWNS | CLONE_NEWNET), "unshare");
    checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "mount");
    checked(mount("tmpfs", usual.c_str(), "tmpfs", 0, "mode=0700"), "mount");
    checked(mount("tmpfs", "/run", "tmpfs", 0, nullptr), "mount");
    test::apply({{"EVRING_EMBEDDED_DIR", std::nullopt}, {"EVRING_SOCKET", std::nullopt}});
    Child job(run_job);
    job.await();
    fs::create_directory(base::kSystemFolder);
    in_child([] { EXPECT_NO_THROW(Event::open("step")); });
    job.kill();
    const std::string socket = base::socket_in(usual);
    kill(std::stoi(read_file(base::lock_file_of(socket))), SIGKILL);
    EXPECT_TRUE(eventually([&] { return !base::has_listener(socket, SOCK_STREAM); }));
    in_child([] { EXPECT_EQ(socket_path(), base::socket_in(base::kSystemFolder)); });
  });
}

}  // namespace
}  // namespace evring::test
