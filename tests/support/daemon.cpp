#include "tests/support/daemon.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <iostream>
#include <stdexcept>

#include "tests/support/channel.hpp"
#include "tests/support/posix.hpp"

namespace evring::test {

Daemon::Daemon(const DaemonOptions& options)
    : argv_{program_path("evringd"), "--socket", socket()} {
  if (options.admin_socket) {
    argv_.insert(argv_.end(), {"--admin-socket", admin_socket()});
  }
  if (!options.config.empty()) {
    write_file(dir_ / "evringd.toml", options.config);
    argv_.insert(argv_.end(), {"--config", dir_ / "evringd.toml"});
  }
  argv_.insert(argv_.end(), options.arguments.begin(), options.arguments.end());
  select();
  start();
}

// NOLINTNEXTLINE(bugprone-exception-escape): a failed waitpid() may well end the test.
Daemon::~Daemon() {
  if (process_ && !process_->running()) {
    ADD_FAILURE() << "evringd ended by itself, with status " << process_->wait();
  }
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    std::cout << "---- evringd's log ----\n" << log() << "-----------------------\n";
  }
}

void Daemon::select() const { test::apply({{"EVRING_SOCKET", socket()}}); }

void Daemon::start() {
  const std::array<int, 2> ends = channel_ends();
  const Channel ready(ends[0]);
  process_.emplace([&] {
    dup2(log_.fd(), STDOUT_FILENO);
    dup2(log_.fd(), STDERR_FILENO);
    checked(fcntl(ends[1], F_SETFD, 0), "fcntl");
    std::vector<std::string> argv = argv_;
    argv.insert(argv.end(), {"--ready-fd", std::to_string(ends[1])});
    return exec(argv);
  });
  close(ends[1]);
  try {
    ready.await();
  } catch (const std::runtime_error&) {
    process_.reset();
    throw std::runtime_error("evringd did not start:\n" + log());
  }
}

void Daemon::kill() { process_.reset(); }

int Daemon::stop() {
  process().send_signal(SIGTERM);
  const int exit_code = process().wait();
  process_.reset();
  return exit_code;
}

void Daemon::restart() {
  kill();
  start();
}

Process& Daemon::process() {
  if (!process_) {
    throw std::logic_error("evringd is not running");
  }
  return *process_;
}

}  // namespace evring::test
