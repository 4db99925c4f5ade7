// `evring top` on a pseudo-terminal.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>
#include <cstdlib>
#include <deque>

#include "base/fd.hpp"
#include "tests/integration/cli/scenes.hpp"
#include "tests/integration/daemon/users.hpp"
#include "tests/support/posix.hpp"

namespace evring::test {
namespace {

constexpr std::string_view kMainScreen = "\x1b[?25h\x1b[?1049l";
constexpr std::string_view kAlertOnTop = "\x1b[1;1H\x1b[K\x1b[1m";

class TopOnTerminal {
 public:
  TopOnTerminal() : process_([this] { return start(); }) {}

  void type(char key) const { ASSERT_EQ(write(terminal_.get(), &key, 1), 1); }

  void resize(unsigned short rows, unsigned short columns) const {
    const winsize size{rows, columns, 0, 0};
    checked(ioctl(terminal_.get(), TIOCSWINSZ, &size), "resize the terminal");
  }

  // Reads on until it has printed `part`.
  testing::AssertionResult prints(std::string_view part) {
    static_cast<void>(eventually([&] {
      std::array<char, 4096> bytes{};
      const ssize_t size = read(terminal_.get(), bytes.data(), bytes.size());
      unread_.append(bytes.data(), std::max<ssize_t>(size, 0));
      return unread_.find(part) != std::string::npos;
    }));
    testing::AssertionResult result = has(unread_, part);
    passed_ = unread_.substr(0, unread_.find(part));
    unread_.erase(0, passed_.size() + part.size());
    return result;
  }

  // What came before the part that prints() last found, on the same row.
  [[nodiscard]] std::string row() const { return passed_.substr(passed_.rfind("\x1b[K") + 3); }

  [[nodiscard]] bool echoes() const {
    termios modes{};
    checked(tcgetattr(terminal_.get(), &modes), "read the terminal's modes");
    return (modes.c_lflag & ECHO) != 0;
  }

  Process& process() { return process_; }

 private:
  int start() const {
    checked(setsid(), "setsid");
    checked(unlockpt(terminal_.get()), "unlockpt");
    const int side = checked(open(ptsname(terminal_.get()), O_RDWR), "open the terminal");
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      dup2(side, fd);
    }
    setenv("TERM", "xterm", 1);
    setenv("EVRING_DAEMON_TIMEOUT", "1000", 1);
    return exec(cli_words({"top", "--interval", "0.1"}));
  }

  base::UniqueFd terminal_{
      checked(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC), "openpt")};
  std::string passed_;
  std::string unread_;
  Process process_;
};

TEST(Top, FollowsACycleFitsTheWindowAndOutlastsTheDaemon) {
  Daemon daemon;
  TopOnTerminal top;
  ASSERT_TRUE(top.prints("0 clients"));
  CycleOfThree cycle(true);
  ASSERT_TRUE(top.prints("Cycle: 3 processes"));
  ASSERT_TRUE(top.prints("rank 2"));

  top.resize(15, 20);
  ASSERT_TRUE(top.prints("Cycle: 3 processes ~\x1b"));
  ASSERT_TRUE(top.prints("and 2 more"));

  daemon.kill();
  ASSERT_TRUE(top.prints(kAlertOnTop));
  daemon.start();
  ASSERT_TRUE(top.prints("evringd " + std::string(evring_version())));
  for (const char* name : {"e0", "e1", "e2"}) {
    output_of(cli({"abort", name}));
  }
  cycle.expect_all_freed();
}

TEST(Top, ShowsHowFastAnEventIsRecorded) {
  const Daemon daemon;
  const Child recorder([] { record_for_ever(Event({.name = "frames"})); });
  TopOnTerminal top;
  EXPECT_TRUE(eventually([&] { return top.prints("frames") && std::atoi(top.row().c_str()) > 0; }));
}

TEST(Top, GivesTheTerminalBackHoweverItEnds) {
  const Daemon daemon;
  for (const char key : {'q', '\x03', '\0'}) {
    TopOnTerminal top;
    ASSERT_TRUE(top.prints("q quits"));
    EXPECT_FALSE(top.echoes());
    key != 0 ? top.type(key) : top.process().send_signal(SIGTERM);
    EXPECT_TRUE(top.prints(kMainScreen));
    EXPECT_EQ(top.process().wait(), 0);
    EXPECT_TRUE(top.echoes());
  }
}

TEST(Top, GoesOnAfterCtrlZWhereNoShellCouldResumeIt) {
  const Daemon daemon;
  TopOnTerminal top;
  ASSERT_TRUE(top.prints("q quits"));
  top.type('\x1a');
  ASSERT_TRUE(top.prints(kMainScreen));
  EXPECT_TRUE(top.prints("q quits"));
}

TEST(Top, QuitsAtOnceWhileTheDaemonHangs) {
  Daemon daemon;
  TopOnTerminal top;
  ASSERT_TRUE(top.prints("0 clients"));
  daemon.suspend();
  ASSERT_TRUE(top.prints("The daemon has not answered yet."));
  top.type('q');
  EXPECT_TRUE(top.prints(kMainScreen));
  EXPECT_EQ(top.process().wait(), 0);
  daemon.resume();
}

TEST(Top, ShowsTheWaitsOfEveryDomainAndWhoseTheyAre) {
  if (!can_change_user()) {
    GTEST_SKIP() << "it takes root";
  }
  const SharedDaemon daemon;
  constexpr uid_t kUsers = 7;
  std::deque<Child> waiters;
  for (uid_t i = 0; i < kUsers; ++i) {
    waiters.emplace_back([i] {
      become({kAlice.id + i});
      Event({.name = "step"}).fence(1).synchronize();
    });
  }
  ASSERT_TRUE(eventually(
      [] { return json_values(cli({"why", "--all", "--json"}).out, "waited").size() == kUsers; }));
  const std::string text = output_of(cli({"top", "--all"}));
  for (uid_t i = 0; i < kUsers; ++i) {
    EXPECT_TRUE(has(text, "-        user:" + std::to_string(kAlice.id + i) + "  step\n"));
  }
  EXPECT_FALSE(has(text, "of the first"));
}

TEST(Top, PointsOutAStoppedRecorder) {
  const Daemon daemon;
  const Child recorder(stuck_recorder);
  recorder.await();
  const Child waiter(grads_waiter);
  await_waits(1);
  recorder.suspend();
  const std::string text = output_of(cli({"top"}));
  EXPECT_TRUE(has(text, std::to_string(recorder.pid()) + " stopped  grads\n"));
  EXPECT_TRUE(has(text, "LABEL\n" + std::to_string(recorder.pid()) + " "));
}

TEST(Top, SaysWhenItHasNotReadAllEvents) {
  const Daemon daemon;
  const Child holder([](Channel& parent) {
    const std::vector<Event> events(5001);
    parent.notify();
    sleep_until_killed();
  });
  holder.await();
  EXPECT_TRUE(has(output_of(cli({"top"})), "EVENT (of the first 5000)\n"));
}

TEST(Top, ShowsACycleWithoutATerminalToo) {
  const Daemon daemon;
  CycleOfThree cycle(true);
  EXPECT_TRUE(has(output_of(cli({"top"})), "\nCycle: 3 processes"));
  output_of(cli({"abort", "--client", std::to_string(cycle.ranks[0].pid()),
                 std::to_string(cycle.ranks[1].pid())}));
  cycle.expect_all_freed();
}

TEST(Top, PrintsOnePlainPictureWithoutATerminal) {
  const Daemon daemon;
  const Child recorder(stuck_recorder);
  recorder.await();
  const std::string text = output_of(cli({"top"}));
  EXPECT_TRUE(has(text, ": 1 client, 1 event, 1 pending record, "));
  EXPECT_TRUE(has(text, "\n0          2       1        pending  1        grads\n"));
  EXPECT_FALSE(has(text, "\x1b"));
}

}  // namespace
}  // namespace evring::test
