#include "tests/support/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <tuple>

#include "tests/support/footprint.hpp"
#include "tests/support/posix.hpp"

namespace evring::test {
namespace {

constexpr int kCannotRun = 127;

bool has_lost_threads = false;  // Those of a process that this one was forked from.

int exit_code_of(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// noexcept, as an exception would otherwise unwind into the copy of the parent's test.
[[noreturn]] void run_forked(pid_t parent, const std::function<int()>& main) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const pid_t seen_parent = getppid();  // 0 from inside a new PID namespace.
  const int code = seen_parent == parent || seen_parent == 0 ? main() : kCannotRun;
  std::fflush(nullptr);
  _exit(code);
}

bool is_only_running_thread() {
  int running = 0;
  std::error_code no_proc;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", no_proc)) {
    running += is_asleep(std::stoi(thread.path().filename())) ? 0 : 1;
  }
  return running <= 1;
}

pid_t fork_running(const std::function<int()>& main) {
  const pid_t parent = getpid();
  const bool has_threads = __libc_single_threaded == 0;
  // GCC's AddressSanitizer leaves its allocator locked in the child if another thread was in it.
  if (kHasAddressSanitizer && has_threads) {
    std::ignore = eventually(is_only_running_thread, std::chrono::seconds(1));
  }
  std::fflush(nullptr);
  const pid_t pid = checked(fork(), "fork");
  if (pid == 0) {
    has_lost_threads = has_lost_threads || has_threads;
    run_forked(parent, main);
  }
  return pid;
}

}  // namespace

// LeakSanitizer asks this at exit. What only the lost threads pointed to would look like a leak.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int __lsan_is_turned_off() {
  return has_lost_threads ? 1 : 0;
}

Process::Process(const std::function<int()>& main) : owner_(getpid()), pid_(fork_running(main)) {}

Process::~Process() {
  if (getpid() == owner_) {
    kill();
  }
}

bool Process::running() {
  int status = 0;
  if (!exit_code_ && checked(waitpid(pid_, &status, WNOHANG), "waitpid") == pid_) {
    exit_code_ = exit_code_of(status);
  }
  return !exit_code_;
}

void Process::send_signal(int signal) const {
  if (!exit_code_) {
    ::kill(pid_, signal);
  }
}

void Process::kill() {
  if (!exit_code_) {
    send_signal(SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    exit_code_ = exit_code_of(status);
  }
}

void Process::suspend() const {
  send_signal(SIGSTOP);
  siginfo_t info{};
  checked(TEMP_FAILURE_RETRY(waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOWAIT)), "waitid");
}

void Process::resume() const { send_signal(SIGCONT); }

int Process::wait(std::chrono::nanoseconds timeout) {
  if (!eventually([this] { return !running(); }, timeout)) {
    throw std::runtime_error("process " + std::to_string(pid_) + " hangs: it has not exited");
  }
  return exit_code_.value_or(kCannotRun);
}

bool is_asleep(pid_t thread) {
  std::string stat;
  std::getline(std::ifstream("/proc/" + std::to_string(thread) + "/stat"), stat);
  return stat.substr(stat.rfind(')') + 1).starts_with(" S");
}

void apply(const Environment& environment) {
  for (const auto& [name, value] : environment) {
    checked(value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str()), "setenv");
  }
}

int exec(std::vector<std::string> argv) {
  std::vector<char*> pointers;
  pointers.reserve(argv.size() + 1);
  for (std::string& argument : argv) {
    pointers.push_back(argument.data());
  }
  pointers.push_back(nullptr);
  execvp(pointers.front(), pointers.data());
  std::perror(pointers.front());
  return kCannotRun;
}

Command::Command(const std::vector<std::string>& argv, const Environment& environment)
    : process_([&] {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(out_.fd(), STDOUT_FILENO);
        dup2(err_.fd(), STDERR_FILENO);
        test::apply(environment);
        return exec(argv);
      }) {}

CommandResult Command::finish(std::chrono::nanoseconds timeout) {
  const int exit_code = process_.wait(timeout);
  return {exit_code, out(), err()};
}

CommandResult run_command(const std::vector<std::string>& argv, const Environment& environment,
                          std::chrono::nanoseconds timeout) {
  return Command(argv, environment).finish(timeout);
}

}  // namespace evring::test
