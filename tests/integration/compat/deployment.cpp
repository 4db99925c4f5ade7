#include "tests/integration/compat/deployment.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <exception>
#include <iostream>
#include <stdexcept>

#include "tests/support/channel.hpp"
#include "tests/support/rpc.hpp"

namespace evring::test {
namespace {

// A copy that survives exec(), and leaves systemd's number free.
int inheritable_copy(int fd) { return fcntl(fd, F_DUPFD, SD_LISTEN_FDS_START + 1); }

void hand_over(const StoredDescriptor& stored) {
  dup2(base::UniqueFd(inheritable_copy(stored.fd.get())).get(), SD_LISTEN_FDS_START);
  test::apply({{"LISTEN_PID", std::to_string(getpid())},
               {"LISTEN_FDS", "1"},
               {"LISTEN_FDNAMES", stored.name}});
}

}  // namespace

Deployment::Deployment(Version daemon) {
  test::apply({{"EVRING_SOCKET", socket()}});
  start(daemon);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a failed waitpid() may well end the test.
Deployment::~Deployment() {
  if (daemon_ && !daemon_->running()) {
    ADD_FAILURE() << "evringd ended by itself, with status " << daemon_->wait();
  }
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    std::cout << "---- the daemons' log ----\n" << log_.text() << "--------------------------\n";
  }
}

void Deployment::start(Version daemon, const StoredDescriptor* stored) {
  const std::array<int, 2> ends = channel_ends();
  const Channel ready(ends[0]);
  daemon_.emplace([&] {
    dup2(log_.fd(), STDOUT_FILENO);
    dup2(log_.fd(), STDERR_FILENO);
    const int ready_fd = inheritable_copy(ends[1]);
    if (stored != nullptr) {
      hand_over(*stored);
    }
    return exec({build_of(daemon) / "bin/evringd", "--socket", socket(), "--ready-fd",
                 std::to_string(ready_fd)});
  });
  close(ends[1]);
  try {
    ready.await();
  } catch (const std::runtime_error&) {
    throw std::runtime_error("evringd " + number_of(daemon) + " did not start:\n" + log_.text());
  }
  EXPECT_EQ(call<v1::Status>(socket(), "GetStatus", v1::GetStatusRequest()).version(),
            number_of(daemon));
}

void Deployment::stop(int signal) {
  daemon_.value().send_signal(signal);
  EXPECT_EQ(daemon_.value().wait(), signal == SIGTERM ? 0 : 128 + signal);
  daemon_.reset();
}

void Deployment::await_arena() const {
  if (!eventually([this] { return status().arenas() > 0; })) {
    throw std::runtime_error("the daemon never got an arena");
  }
}

void Deployment::upgrade() {
  stop(SIGTERM);
  start(Version::kCurrent);
  await_arena();
}

v1::DomainStatus Deployment::status() const {
  const auto status = call<v1::Status>(socket(), "GetStatus", v1::GetStatusRequest());
  return status.domains().empty() ? v1::DomainStatus() : status.domains(0);
}

int Deployment::count_waits() const {
  return call<v1::ListWaitsResponse>(socket(), "ListWaits", v1::ListWaitsRequest()).waits_size();
}

std::string Deployment::keep(const std::string& name, const std::string& group,
                             const std::string& label) const {
  v1::CreateEventRequest request;
  request.set_name(name);
  request.set_group(group);
  request.set_label(label);
  return call<v1::Event>(socket(), "CreateEvent", request).handle();
}

}  // namespace evring::test
