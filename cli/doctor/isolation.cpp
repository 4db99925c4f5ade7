#include "cli/doctor/isolation.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/text.hpp"
#include "base/unix_socket.hpp"

namespace evring::cli {
namespace {

// For each check. Starting a GPU that is not in persistence mode takes seconds.
constexpr auto kProbeTimeout = std::chrono::seconds(60);
constexpr std::size_t kMaxCheckBytes = 2048;

[[noreturn]] void run_probe_and_exit(int parent, const std::string& subject,
                                     const std::string& advice,
                                     const std::function<void(const CheckSink&)>& probe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const CheckSink relay = [parent](Check check) {
    check.set_finding(base::make_plain(check.finding(), kMaxCheckBytes / 2));
    const std::string packet = check.SerializeAsString();
    base::checked(send(parent, packet.data(), packet.size(), 0), "report a check");
  };
  try {
    try {
      probe(relay);
    } catch (const std::exception& error) {
      relay(make_check(subject, Check::FAILED, error.what(), advice));
    }
  } catch (...) {
    _exit(1);  // Whatever happens, the child must not go on as a second doctor.
  }
  _exit(0);
}

// Returns false if the child fell silent instead of ending.
bool relay_checks(int child, const CheckSink& report) {
  while (base::wait_for(child, POLLIN, base::Deadline::after(kProbeTimeout))) {
    std::array<char, kMaxCheckBytes> packet{};
    const ssize_t size = recv(child, packet.data(), packet.size(), 0);
    if (size <= 0) {
      return true;
    }
    Check check;
    if (!check.ParseFromArray(packet.data(), static_cast<int>(size))) {
      base::fail(base::Code::kUnavailable, "a probe's report is garbled");
    }
    report(check);
  }
  return false;
}

}  // namespace

void run_isolated(const std::string& subject, const std::string& advice, const CheckSink& report,
                  const std::function<void(const CheckSink&)>& probe) {
  std::array<int, 2> ends{};
  base::checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  const base::UniqueFd ours(ends[0]);
  base::UniqueFd theirs(ends[1]);
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, a crash would leave no status.
  const pid_t child = base::checked(fork(), "fork");
  if (child == 0) {
    run_probe_and_exit(theirs.get(), subject, advice, probe);
  }
  theirs.reset();
  if (!relay_checks(ours.get(), report)) {
    kill(child, SIGKILL);  // And no wait, since it may be stuck in the kernel.
    report(make_check(subject, Check::FAILED,
                      "the check hung for " + base::seconds_text(kProbeTimeout), advice));
    return;
  }
  if (int status = 0; waitpid(child, &status, 0) == child && status != 0) {
    const std::string how = WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                                : base::concat("status ", WEXITSTATUS(status));
    report(make_check(subject, Check::FAILED, "the check crashed: " + how, advice));
  }
}

}  // namespace evring::cli
