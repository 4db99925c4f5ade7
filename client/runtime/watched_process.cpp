#include "client/runtime/watched_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/linux.hpp"

namespace evring::client {
namespace {

constexpr int kReapingMilliseconds = 100;

// The start of /proc/PID/stat: "12 (python) S 7 ...".
struct ProcStat {
  std::string command;
  char state = 0;
  pid_t parent = 0;
};

// A /proc that was mounted for another PID namespace would describe strangers.
bool is_proc_ours() {
  std::array<char, 16> self{};
  return readlink("/proc/self", self.data(), self.size() - 1) > 0 &&
         self.data() == std::to_string(getpid());
}

// All empty if it cannot be read.
ProcStat read_proc_stat(pid_t pid) {
  const base::UniqueFd file(
      open(base::concat("/proc/", pid, "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 128> buffer{};
  if (!file || !is_proc_ours() || read(file.get(), buffer.data(), buffer.size() - 1) <= 0) {
    return {};
  }
  const std::string_view line = buffer.data();
  const std::size_t first = line.find('(') + 1;
  const std::size_t end = line.rfind(')');  // The command may have brackets of its own.
  if (end == std::string_view::npos || line.size() < end + sizeof ") S ") {
    return {};
  }
  return {std::string(line.substr(first, end - first)), line[end + 2],
          static_cast<pid_t>(std::strtol(&line[end + 4], nullptr, 10))};
}

// Whether a child of this process that is a zombie exited with 0. Nothing for any other process.
std::optional<bool> has_zombie_succeeded(pid_t pid) noexcept {
  siginfo_t info{};
  if (waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != pid) {
    return std::nullopt;
  }
  return info.si_code == CLD_EXITED && info.si_status == 0;
}

// The same for a process that has been reaped, by anybody. It needs Linux 6.15.
std::optional<bool> has_reaped_succeeded(int pidfd) noexcept {
  // struct pidfd_info, PIDFD_INFO_EXIT and PIDFD_GET_INFO, which older headers lack.
  struct Info {
    std::uint64_t mask;
    std::array<std::uint32_t, 13> ids;
    std::int32_t wait_status;
  };
  constexpr std::uint64_t kExit = 1U << 3;
  Info info{.mask = kExit, .ids = {}, .wait_status = 0};
  if (ioctl(pidfd, _IOWR(0xFF, 11, Info), &info) != 0 || (info.mask & kExit) == 0) {
    return std::nullopt;
  }
  return info.wait_status == 0;
}

}  // namespace

WatchedProcess::WatchedProcess(pid_t pid) : pid_(pid) {
  if (pid <= 0) {
    base::fail(base::Code::kInvalidArgument, "the pid is ", pid, ", and must be positive");
  }
  pidfd_.reset(static_cast<int>(syscall(base::kSysPidfdOpen, pid, 0)));
  if (const int error = errno; !pidfd_ && (error == EMFILE || error == ENFILE || error == ENOMEM)) {
    base::fail_system(error, base::concat("watch pid ", pid));
  } else if (!pidfd_ && (error == EINVAL || error == ENOENT) && !has_ended()) {
    base::fail(base::Code::kInvalidArgument, pid, " is the id of a thread, not of a process");
  }
  first_command_ = read_proc_stat(pid).command;
}

bool WatchedProcess::has_ended() const {
  if (pidfd_) {
    pollfd polled = {pidfd_.get(), POLLIN, 0};
    return poll(&polled, 1, 0) > 0;
  }
  return (kill(pid_, 0) != 0 && errno == ESRCH) || has_zombie_succeeded(pid_).has_value() ||
         read_proc_stat(pid_).state == 'Z';
}

WatchedProcess::State WatchedProcess::state() const {
  if (!has_ended()) {
    return State::kRunning;
  }
  // In this order, since the process may be reaped in between.
  std::optional<bool> has_succeeded = has_zombie_succeeded(pid_);
  if (!has_succeeded) {
    // Another's child tells its status once it has been reaped, which a fork server does at once.
    pollfd reaped = {pidfd_.get(), 0, 0};
    poll(&reaped, 1, pidfd_ && kill(pid_, 0) == 0 ? kReapingMilliseconds : 0);
    has_succeeded = has_reaped_succeeded(pidfd_.get());
  }
  return has_succeeded.value_or(false) ? State::kSucceeded : State::kFailed;
}

bool is_or_started(pid_t process, pid_t thread) {
  // Signal 0 only checks that the thread is the process's, and needs no /proc.
  if (syscall(SYS_tgkill, process, thread, 0) == 0 || errno == EPERM) {
    return true;
  }
  pid_t ancestor = thread;
  while (ancestor > 0 && ancestor != process) {
    ancestor = read_proc_stat(ancestor).parent;
  }
  return ancestor == process;
}

shm::ProcessInfo WatchedProcess::identity() const {
  // It may have called exec since the first look.
  const std::string command = read_proc_stat(pid_).command;
  return {pid_, command.empty() ? first_command_ : command, ""};
}

}  // namespace evring::client
