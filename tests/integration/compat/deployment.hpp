#pragma once

#include <evring/v1/event_service.pb.h>

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "tests/integration/compat/release.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"

namespace evring::test {

// A descriptor that a daemon has left in systemd's store, and its name there.
struct StoredDescriptor {
  std::string name;
  base::UniqueFd fd;
};

// One socket, served by one evringd after another, of either version. Processes that are started
// from now on use it. The daemons' log is shown if the test fails.
class Deployment {
 public:
  explicit Deployment(Version daemon);
  Deployment(const Deployment&) = delete;
  Deployment& operator=(const Deployment&) = delete;
  ~Deployment();  // NOLINT(bugprone-exception-escape)

  // Returns once the daemon serves. It is handed `stored` as systemd would hand it.
  void start(Version daemon, const StoredDescriptor* stored = nullptr);
  // `signal` is SIGTERM or SIGKILL.
  void stop(int signal);
  // Returns once the daemon has an arena, as when a client has handed the last daemon's back.
  void await_arena() const;
  // Replaces the daemon by the current one, which takes the arena over from its clients.
  void upgrade();

  [[nodiscard]] const TempDir& dir() const { return dir_; }
  [[nodiscard]] std::string socket() const { return dir_ / "evring.sock"; }
  // Of the caller's domain. All zeros if the daemon does not have it yet.
  [[nodiscard]] v1::DomainStatus status() const;
  // How many waits `evring why` would show.
  [[nodiscard]] int count_waits() const;

  // As `evring create` does, makes an event that the daemon holds. Returns its handle as text.
  std::string keep(const std::string& name, const std::string& group = "",
                   const std::string& label = "") const;

 private:
  TempDir dir_;
  Transcript log_;
  std::optional<Process> daemon_;
};

}  // namespace evring::test
