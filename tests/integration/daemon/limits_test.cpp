// Each limit is refused by name, spares another user, and lets go when the pressure does.
#include <deque>

#include "base/unix_socket.hpp"
#include "tests/integration/daemon/users.hpp"

namespace evring::test {
namespace {

// A refusal that came only once the daemon timeout had passed would meet the hang guard first.
class Limits : public testing::Test {
 protected:
  Limits() { test::apply({{"EVRING_DAEMON_TIMEOUT", "1000"}}); }
  ~Limits() override { test::apply({{"EVRING_DAEMON_TIMEOUT", std::nullopt}}); }
};

void attach_and_stay(Channel& parent) {
  attach();
  parent.notify();
  sleep_until_killed();
}

std::vector<Event> create_until_refused(std::string_view words) {
  std::vector<Event> events;
  const auto fill = [&] {
    while (events.size() < 1'000'000) {
      events.emplace_back().record(kHost);
    }
  };
  EXPECT_REFUSED(fill(), EVRING_QUOTA_EXCEEDED, words);
  return events;
}

TEST_F(Limits, TheDefaultIs262144Events) {
  const SharedDaemon daemon;
  in_child([&] {
    std::vector<Event> events = create_until_refused("262144 events (limits.events_per_domain)");
    EXPECT_EQ(events.size(), 262'144);
    EXPECT_EQ(domain_status(daemon).events(), 262'144);
    expect_served(kAlice);
    events[1000].close();
    EXPECT_TRUE(Event().record(kHost, 1).query());
  });
}

TEST_F(Limits, EventsAreCountedAcrossProcessesAndTheDaemon) {
  const SharedDaemon daemon("limits.events_per_domain = 128");
  daemon.create("kept");
  in_child([&] {
    const std::array<Event, 27> held;
    in_child([&] {
      const std::vector<Event> rest = create_until_refused("events_per_domain");
      EXPECT_EQ(rest.size(), 100);
      EXPECT_REFUSED(daemon.create("more"), EVRING_QUOTA_EXCEEDED, "events_per_domain");
    });
    EXPECT_EQ(create_until_refused("events_per_domain").size(), 100);
  });
}

// One thread can sleep on 127 clients. Were the rest left to the sweep that comes each second,
// their deaths would together outlast the hang guard.
TEST_F(Limits, TheDeathOfEachOf200ClientsIsNoticed) {
  const SharedDaemon daemon;
  in_child([&] {
    std::deque<Child> recorders;
    std::vector<Event> events;
    for (int i = 0; i < 200; ++i) {
      recorders.emplace_back([](Channel& parent) {
        Event event;
        const Promise promise = event.begin();
        parent.send(event.ipc_handle());
        sleep_until_killed();
      });
      events.push_back(Event::from_ipc_handle(recorders.back().receive<Handle>()));
    }
    EXPECT_EQ(domain_status(daemon).clients(), 201);
    for (; !events.empty(); events.pop_back(), recorders.pop_back()) {
      EXPECT_FALSE(events.back().query());
      recorders.back().kill();
      EXPECT_REFUSED(events.back().synchronize(), EVRING_PRODUCER_LOST,
                     base::concat("pid ", recorders.back().pid(), " "));
    }
  });
}

TEST_F(Limits, Clients) {
  const SharedDaemon daemon("limits.clients_per_domain = 2");
  Child first(attach_and_stay);
  const Child second(attach_and_stay);
  first.await();
  second.await();
  Child third([](Channel& parent) {
    EXPECT_REFUSED(attach(), EVRING_QUOTA_EXCEEDED, "2 clients (limits.clients_per_domain)");
    parent.notify();
    parent.await();
    EXPECT_TRUE(Event().record(kHost).query());
  });
  third.await();
  expect_served(kAlice);
  first.kill();
  third.notify();
  third.join();
}

TEST_F(Limits, Memory) {
  const SharedDaemon daemon("limits.memory_mib = 8");
  expect_served(kAlice);
  in_child([&] {
    std::vector<Event> events = create_until_refused("limits.memory_mib");
    const auto status =
        call<v1::Status>(daemon.admin_socket(), "GetStatus", v1::GetStatusRequest());
    std::uint64_t bytes = 0;
    for (const v1::DomainStatus& domain : status.domains()) {
      bytes += domain.memory_bytes();
    }
    EXPECT_LE(bytes, 8 << 20);
    EXPECT_EQ(status.memory_bytes(), bytes);
    EXPECT_EQ(call<v1::Status>(daemon.socket(), "GetStatus", v1::GetStatusRequest()).memory_bytes(),
              0);
    EXPECT_GT(events.size(), 1000);
    expect_served(kAlice);
    events.clear();
    EXPECT_TRUE(Event().record(kHost).query());
  });
}

TEST_F(Limits, Connections) {
  const SharedDaemon daemon("limits.connections_per_domain = 32");
  std::deque<base::Connection> idle;
  while (idle.size() < 32) {
    idle.push_back(base::connect_to(daemon.socket(), SOCK_STREAM));
  }
  in_child([] {
    EXPECT_REFUSED(attach(), EVRING_QUOTA_EXCEEDED,
                   "32 connections (limits.connections_per_domain)");
  });
  expect_served(kAlice);
  idle.clear();
  in_child([] { EXPECT_TRUE(eventually([] { return evring_attach() == EVRING_OK; })); });
}

TEST_F(Limits, WaitsOfAllKindsTogether) {
  const SharedDaemon daemon("limits.waits_per_domain = 3");
  daemon.create("event");
  Child waiter([&] { daemon.wait("event"); });
  Child watcher([&] { daemon.watch_names(); });
  Child opener([] { Event::open("later", kForever); });
  ASSERT_TRUE(daemon.comes_to_have_waits(3));

  const char* words = "3 waiting calls (limits.waits_per_domain)";
  EXPECT_REFUSED(daemon.wait("event"), EVRING_QUOTA_EXCEEDED, words);
  EXPECT_REFUSED(daemon.watch_names(), EVRING_QUOTA_EXCEEDED, words);
  in_child([&] { EXPECT_REFUSED(Event::open("later", kForever), EVRING_QUOTA_EXCEEDED, words); });
  if (can_change_user()) {
    as(kAlice, [] {
      EXPECT_REFUSED(Event::open("later", std::chrono::milliseconds(10)), EVRING_NOT_FOUND, "");
    });
  }

  in_child([] { Event::open("event").record(kHost); });
  waiter.join();
  watcher.kill();
  opener.kill();
  EXPECT_TRUE(daemon.comes_to_have_waits(0));
}

TEST_F(Limits, AWatchersQueue) {
  const SharedDaemon daemon("limits.watch_queue = 16");
  Child watcher(
      [&] { EXPECT_REFUSED(daemon.watch_names(), EVRING_QUOTA_EXCEEDED, "watch_queue"); });
  ASSERT_TRUE(daemon.comes_to_have_waits(1));
  watcher.suspend();
  // The socket and HTTP/2 take their share of the changes first.
  for (int i = 0; domain_status(daemon).waits() != 0; ++i) {
    ASSERT_LT(i, 5000);
    daemon.create(std::string(200, 'n') + std::to_string(i));
  }
  expect_served(kAlice);
  watcher.resume();
  watcher.join();
}

TEST_F(Limits, MessagesAndNames) {
  const SharedDaemon daemon("[limits]\nmessage_bytes = 1024\nname_bytes = 8");
  EXPECT_REFUSED(daemon.create(std::string(2000, 'n')), EVRING_QUOTA_EXCEEDED, "1024");
  EXPECT_REFUSED(daemon.create("123456789"), EVRING_INVALID_ARGUMENT, "the limit is 8");
  in_child([&] {
    EXPECT_REFUSED(Event({.name = "123456789"}), EVRING_INVALID_ARGUMENT, "the limit is 8");
    EXPECT_REFUSED(Event::open("123456789", kForever), EVRING_INVALID_ARGUMENT, "the limit is 8");
    const Event event({.name = "12345678"});
    EXPECT_EQ(domain_status(daemon).events(), 1);
  });
}

}  // namespace
}  // namespace evring::test
