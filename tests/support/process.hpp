// Real processes under RAII. Each is killed when its owner, or the thread that started it, ends.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.hpp"
#include "tests/support/wait.hpp"

namespace evring::test {

class Process {
 public:
  // Forks, and exits with what `main` returns.
  explicit Process(const std::function<int()>& main);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running();

  // Does nothing once the process has been reaped.
  void send_signal(int signal) const;

  // SIGKILL and SIGSTOP. Each returns when the signal has taken effect.
  void kill();
  void suspend() const;
  void resume() const;

  // The exit status, or 128 plus the fatal signal. Throws after the timeout.
  int wait(std::chrono::nanoseconds timeout = kHangGuard);

 private:
  pid_t owner_;
  pid_t pid_;
  std::optional<int> exit_code_;
};

// Whether a thread sleeps in the kernel. A process's id stands for its main thread.
bool is_asleep(pid_t thread);

// Changes to the inherited environment; std::nullopt unsets a variable.
using Environment = std::map<std::string, std::optional<std::string>>;

void apply(const Environment& environment);

// Replaces this process, searching PATH. Returns 127 where that fails.
int exec(std::vector<std::string> argv);

struct CommandResult {
  int exit_code = 0;
  std::string out;
  std::string err;
};

// A program that runs in the background, with its output captured and no input.
class Command {
 public:
  explicit Command(const std::vector<std::string>& argv, const Environment& environment = {});

  [[nodiscard]] Process& process() { return process_; }
  [[nodiscard]] std::string out() const { return out_.text(); }
  [[nodiscard]] std::string err() const { return err_.text(); }

  CommandResult finish(std::chrono::nanoseconds timeout = kHangGuard);

 private:
  Transcript out_;
  Transcript err_;
  Process process_;
};

CommandResult run_command(const std::vector<std::string>& argv, const Environment& environment = {},
                          std::chrono::nanoseconds timeout = kHangGuard);

}  // namespace evring::test
