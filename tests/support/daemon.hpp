#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace evring::test {

struct DaemonOptions {
  std::string config{};  // TOML text.
  bool admin_socket = false;
  std::vector<std::string> arguments{};
};

// A real evringd in a folder of its own, serving once constructed. Its log is shown if the test
// fails, and the test fails if it has died unasked.
class Daemon {
 public:
  // Also calls select().
  explicit Daemon(const DaemonOptions& options = {});
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();  // NOLINT(bugprone-exception-escape)

  // Sets $EVRING_SOCKET, so that processes started from now on use this daemon.
  void select() const;

  void start();
  // SIGKILL.
  void kill();
  // SIGTERM. Returns the exit status.
  int stop();
  // kill(), then start().
  void restart();
  void suspend() { process().suspend(); }
  void resume() { process().resume(); }

  [[nodiscard]] bool running() { return process_ && process_->running(); }
  [[nodiscard]] pid_t pid() { return process().pid(); }
  [[nodiscard]] const TempDir& dir() const { return dir_; }
  [[nodiscard]] std::string socket() const { return dir_ / "evring.sock"; }
  [[nodiscard]] std::string admin_socket() const { return dir_ / "admin.sock"; }
  // Of all its runs so far.
  [[nodiscard]] std::string log() const { return log_.text(); }

 private:
  Process& process();

  TempDir dir_;
  Transcript log_;
  std::vector<std::string> argv_;
  std::optional<Process> process_;
};

}  // namespace evring::test
