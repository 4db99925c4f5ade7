// Runs a command in this process's place, as far as a shell can tell: with its descriptors, its
// signals and, in the end, its exit status.
#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "cli/common/arguments.hpp"

namespace evring::cli {

struct Ending {
  int status = 0;  // As a shell would report it.
  int signal = 0;
  bool has_started = true;
  std::string description;  // "exited with status 3"
};

class Launcher {
 public:
  // Holds back the signals that are meant for the command. Make it before any thread, since one
  // that started earlier could still take them.
  Launcher();

  // Forwards those signals until the command has ended. `variable` is "NAME=VALUE", for the
  // command's environment.
  [[nodiscard]] Ending run(std::vector<std::string> command, std::string variable) const;

  // Lets the signals act on this process again.
  void stop_forwarding() const noexcept;

 private:
  [[nodiscard]] int await(pid_t child) const;

  sigset_t awaited_{};
  sigset_t inherited_mask_{};
};

// Returns the command's status, or dies of the signal that killed it. A status would not do then: a
// shell leaves a loop at Ctrl-C only if its child was killed by the signal.
ExitCode exit_like(const Ending& ending);

}  // namespace evring::cli
