#include "cli/run/launcher.hpp"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <string_view>

#include "base/fd.hpp"

namespace evring::cli {
namespace {

// A POSIX shell's statuses.
constexpr int kCannotExecute = 126;
constexpr int kNoSuchCommand = 127;
constexpr int kKilledBySignal = 128;

// This process's environment, with `variable` in place of any other of its name.
std::vector<char*> environment_with(std::string& variable) {
  const std::string_view name(variable.data(), variable.find('=') + 1);
  std::vector<char*> environment = {variable.data()};
  for (char** each = environ; *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with(name)) {
      environment.push_back(*each);
    }
  }
  environment.push_back(nullptr);
  return environment;
}

// A terminal sends these to its whole foreground group, so the command has its own already.
bool is_from_keyboard(const siginfo_t& info) noexcept {
  return info.si_code == SI_KERNEL && (info.si_signo == SIGINT || info.si_signo == SIGQUIT);
}

Ending ending_of(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    return {
        .status = kKilledBySignal + signal,
        .signal = signal,
        .description = base::concat("was killed by signal ", signal, " (", strsignal(signal), ")")};
  }
  return {.status = WEXITSTATUS(wait_status),
          .description = base::concat("exited with status ", WEXITSTATUS(wait_status))};
}

}  // namespace

Launcher::Launcher() {
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the kernel would discard the command's status.
  sigemptyset(&awaited_);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&awaited_, signal);
  }
  pthread_sigmask(SIG_BLOCK, &awaited_, &inherited_mask_);
}

Ending Launcher::run(std::vector<std::string> command, std::string variable) const {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) {
    words.push_back(word.data());
  }
  words.push_back(nullptr);

  // A signal that has come already ends this process here, before there is a command to get it.
  stop_forwarding();
  pthread_sigmask(SIG_BLOCK, &awaited_, nullptr);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &inherited_mask_);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words.front(), nullptr, &attributes, words.data(),
                                 environment_with(variable).data());
  posix_spawnattr_destroy(&attributes);
  if (error != 0) {
    return {.status = error == ENOENT ? kNoSuchCommand : kCannotExecute,
            .has_started = false,
            .description = "could not be started: " + base::errno_text(error)};
  }
  return ending_of(await(child));
}

int Launcher::await(pid_t child) const {
  int wait_status = 0;
  while (base::checked(waitpid(child, &wait_status, WNOHANG), "wait for the command") == 0) {
    if (siginfo_t info{};
        sigwaitinfo(&awaited_, &info) > 0 && info.si_signo != SIGCHLD && !is_from_keyboard(info)) {
      kill(child, info.si_signo);
    }
  }
  return wait_status;
}

void Launcher::stop_forwarding() const noexcept {
  pthread_sigmask(SIG_SETMASK, &inherited_mask_, nullptr);
}

ExitCode exit_like(const Ending& ending) {
  if (ending.signal != 0) {
    prctl(PR_SET_DUMPABLE, 0);  // A core dump of this process could replace the command's.
    sigset_t fatal{};
    sigaddset(&fatal, ending.signal);
    std::signal(ending.signal, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &fatal, nullptr);
    std::raise(ending.signal);
  }
  return static_cast<ExitCode>(ending.status);
}

}  // namespace evring::cli
