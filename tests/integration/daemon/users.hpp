// Processes of other users, and a daemon that they can reach.
#pragma once

#include <grp.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <evring/evring.hpp>
#include <vector>

#include "tests/support/child.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/posix.hpp"
#include "tests/support/rpc.hpp"

namespace evring::test {

struct User {
  uid_t id;
  gid_t group = id;
  std::vector<gid_t> more_groups{};
};

inline const User kAlice{60'001};
inline const User kBob{60'002};

inline void become(const User& user) {
  checked(setgroups(user.more_groups.size(), user.more_groups.data()), "setgroups");
  checked(setresgid(user.group, user.group, user.group), "setresgid");
  checked(setresuid(user.id, user.id, user.id), "setresuid");
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // A change of user clears it.
}

// Being root is not enough in a container that maps no other user.
inline bool can_change_user() {
  return Process([] { return setgroups(0, nullptr) | setuid(kAlice.id); }).wait() == 0;
}

inline void as(const User& user, const std::function<void()>& body) {
  in_child([&] {
    become(user);
    body();
  });
}

// A request of any kind that has a `name`.
template <class Request>
Request about(const std::string& name) {
  Request request;
  request.set_name(name);
  return request;
}

class SharedDaemon : public Daemon {
 public:
  explicit SharedDaemon(const std::string& config = "")
      : Daemon({.config = config, .admin_socket = true}) {
    std::filesystem::permissions(dir().path(), std::filesystem::perms{0755});
  }

  v1::Event create(const std::string& name) const {
    return call<v1::Event>(socket(), "CreateEvent", about<v1::CreateEventRequest>(name));
  }

  // Waits for the first record.
  void wait(const std::string& name) const {
    auto request = about<v1::WaitEventRequest>(name);
    request.set_sequence(1);
    call<v1::Record>(socket(), "WaitEvent", request);
  }

  void watch_names() const {
    call<v1::EventChange>(socket(), "WatchEvents", v1::WatchEventsRequest());
  }

  [[nodiscard]] bool comes_to_have_waits(std::uint32_t count) const {
    return eventually([&] { return domain_status(*this).waits() == count; });
  }
};

// All that the daemon does for a user: attaching, leasing, naming, and noticing a death.
inline void expect_served(const User& user) {
  if (!can_change_user()) {
    GTEST_SKIP() << "checking on another user takes root";
  }
  as(user, [] {
    Child recorder([](Channel& parent) {
      const Promise promise = Event({.name = "probe"}).begin();
      parent.notify();
      sleep_until_killed();
    });
    recorder.await();
    const Event event = Event::open("probe");
    recorder.kill();
    EXPECT_REFUSED(event.synchronize(), EVRING_PRODUCER_LOST, "died");
  });
}

}  // namespace evring::test
