// Who can see and touch whose events.
#include "shm/handle.hpp"
#include "tests/integration/daemon/users.hpp"
#include "tests/support/raw_client.hpp"

namespace evring::test {
namespace {

using Names = std::vector<std::string>;

class Domains : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_change_user()) {
      GTEST_SKIP() << "acting as other users takes root";
    }
  }
};

// "DOMAIN/NAME" of every event, from pages of one.
Names list(const std::string& socket, const std::string& domain = "") {
  Names names;
  v1::ListEventsRequest request;
  request.set_domain(domain);
  request.set_page_size(1);
  do {
    const auto page = call<v1::ListEventsResponse>(socket, "ListEvents", request);
    for (const v1::Event& event : page.events()) {
      names.push_back(event.domain() + "/" + event.name());
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return names;
}

Handle create_as(const User& user, const SharedDaemon& daemon, const std::string& name) {
  Child creator([&](Channel& parent) {
    become(user);
    parent.send(Handle::from_text(daemon.create(name).handle()));
  });
  return creator.receive<Handle>();
}

// These requests number `name`, `handle` and `domain` alike, so one message serves for all.
constexpr std::array kCallsOnAnEvent = {"GetEvent",  "DeleteEvent", "RecordEvent", "QueryEvent",
                                        "WaitEvent", "AbortEvent",  "WatchEvents"};

TEST_F(Domains, NoUserSeesOrOpensAnothersEventsNotEvenRoot) {
  const SharedDaemon daemon;
  const Handle handle = create_as(kAlice, daemon, "secret");
  for (const User& stranger : {kBob, User{0}, User{kBob.id, kAlice.group}}) {
    as(stranger, [&] {
      EXPECT_REFUSED(Event::open("secret"), EVRING_NOT_FOUND, "secret");
      EXPECT_REFUSED(Event::from_ipc_handle(handle), EVRING_WRONG_DOMAIN, "another user");
      v1::GetEventRequest request;
      request.set_handle(handle.text());
      for (const char* method : kCallsOnAnEvent) {
        EXPECT_REFUSED(call<v1::Event>(daemon.socket(), method, request), EVRING_WRONG_DOMAIN, "");
      }
      const Event namesake({.name = "secret"});
      EXPECT_EQ(list(daemon.socket()), Names{base::concat("user:", stranger.id, "/secret")});
      EXPECT_EQ(
          call<v1::Status>(daemon.socket(), "GetStatus", v1::GetStatusRequest()).domains_size(), 1);
    });
  }
  as(kAlice, [&] { EXPECT_EQ(Event::open("secret").record(kHost, 1).sequence(), 1); });
}

TEST_F(Domains, NoUserSeesOrAbortsAnothersClientsAndWaits) {
  const SharedDaemon daemon;
  const Child alice([](Channel&) {
    become(kAlice);
    Event().fence(1).synchronize();
  });
  const auto waits = [](const std::string& socket) {
    return call<v1::ListWaitsResponse>(socket, "ListWaits", v1::ListWaitsRequest()).waits_size();
  };
  ASSERT_TRUE(eventually([&] { return waits(daemon.admin_socket()) == 1; }));
  as(kBob, [&] {
    EXPECT_EQ(waits(daemon.socket()), 0);
    EXPECT_EQ(
        call<v1::ListClientsResponse>(daemon.socket(), "ListClients", v1::ListClientsRequest())
            .clients_size(),
        0);
    v1::AbortClientsRequest request;
    request.add_clients(std::to_string(alice.pid()));
    EXPECT_REFUSED(call<v1::AbortClientsResponse>(daemon.socket(), "AbortClients", request),
                   EVRING_NOT_FOUND, "no client");
    request.set_domain(base::concat("user:", kAlice.id));
    EXPECT_REFUSED(call<v1::AbortClientsResponse>(daemon.socket(), "AbortClients", request),
                   EVRING_PERMISSION_DENIED, "admin socket");
  });
  EXPECT_EQ(waits(daemon.admin_socket()), 1);
}

TEST_F(Domains, KnowingAnArenasIdGivesNoWayIntoIt) {
  const SharedDaemon daemon;
  const Handle handle = create_as(kAlice, daemon, "secret");
  const shm::ArenaId id = shm::decode(handle.bytes()).arena;
  as(kBob, [&] {
    EXPECT_REFUSED(fetch_arena(daemon.socket(), id), EVRING_WRONG_DOMAIN, "no arena");
    shm::Geometry twin = shm::Arena::create({.events = 64, .clients = 1, .losses = 0}).geometry();
    twin.id = id;
    offer_arena(daemon.socket(), forge_arena(twin).get());
    EXPECT_EQ(fetch_arena(daemon.socket(), id).geometry().clients.count, 1);
  });
  as(kAlice, [&] { EXPECT_STREQ(Event::from_ipc_handle(handle).info().name, "secret"); });
}

TEST_F(Domains, NeverShareAnArena) {
  const SharedDaemon daemon;
  const shm::Arena own = fetch_arena(daemon.socket());
  as(kBob, [&] {
    EXPECT_REFUSED(offer_arena(daemon.socket(), own.fd()), EVRING_ALREADY_EXISTS, "belongs to");
    EXPECT_EQ(domain_status(daemon).arenas(), 0);
  });
  in_child([] { EXPECT_TRUE(Event().record(kHost).query()); });
}

TEST_F(Domains, AConfiguredOneAdmitsItsUsersAndGroups) {
  const SharedDaemon daemon("[[domain]]\nname = 'team'\nusers = [60001]\ngroups = [61000]");
  const Handle handle = create_as(kAlice, daemon, "shared");
  std::uint64_t sequence = 0;
  for (const User& member : {kAlice, User{60'003, 61'000}, User{60'004, 5, {6, 61'000, 62'000}}}) {
    ++sequence;
    as(member, [&] {
      Event::from_ipc_handle(handle).record(kHost, sequence);
      EXPECT_EQ(list(daemon.socket()), Names{"team/shared"});
    });
  }
  for (const User& stranger : {kBob, User{61'000, 60'001}}) {
    as(stranger, [&] { EXPECT_REFUSED(Event::from_ipc_handle(handle), EVRING_WRONG_DOMAIN, ""); });
  }
}

TEST_F(Domains, OnlyTheAdminSocketReachesThemAll) {
  const SharedDaemon daemon;
  create_as(kAlice, daemon, "a");
  create_as(kAlice, daemon, "b");
  v1::GetEventRequest by_handle;
  by_handle.set_handle(create_as(kBob, daemon, "a").text());
  const std::string admin = daemon.admin_socket();
  EXPECT_EQ(list(admin), (Names{"user:60001/a", "user:60001/b", "user:60002/a"}));
  EXPECT_EQ(list(admin, "user:60002"), Names{"user:60002/a"});
  EXPECT_EQ(call<v1::Status>(admin, "GetStatus", v1::GetStatusRequest()).domains_size(), 2);
  EXPECT_EQ(call<v1::Event>(admin, "GetEvent", by_handle).domain(), "user:60002");

  auto by_name = about<v1::GetEventRequest>("a");
  EXPECT_REFUSED(call<v1::Event>(admin, "GetEvent", by_name), EVRING_INVALID_ARGUMENT, "domain");
  by_name.set_domain("user:60001");
  EXPECT_EQ(call<v1::Record>(admin, "RecordEvent", by_name).sequence(), 1);

  as(kBob, [&] {
    const auto expect_denied = [&](const char* method) {
      EXPECT_REFUSED(call<v1::Event>(daemon.socket(), method, by_name), EVRING_PERMISSION_DENIED,
                     "admin socket")
          << method;
    };
    std::ranges::for_each(kCallsOnAnEvent, expect_denied);
    expect_denied("CreateEvent");
    expect_denied("GetStatus");
    EXPECT_REFUSED(list(daemon.socket(), "user:60001"), EVRING_PERMISSION_DENIED, "admin socket");
    EXPECT_REFUSED(list(daemon.socket(), "user:1"), EVRING_PERMISSION_DENIED, "admin socket");
    EXPECT_REFUSED(list(admin), EVRING_PERMISSION_DENIED, admin);
  });
}

TEST_F(Domains, AtTheirLimitOnlyAnIdleOneMakesRoom) {
  const SharedDaemon daemon("limits.domains = 2");
  create_as(kAlice, daemon, "kept");
  Child client([](Channel& parent) {
    attach();
    parent.notify();
    sleep_until_killed();
  });
  client.await();
  as(kBob, [] { EXPECT_REFUSED(attach(), EVRING_QUOTA_EXCEEDED, "2 domains (limits.domains)"); });
  client.kill();
  as(kBob, [] { EXPECT_TRUE(eventually([] { return evring_attach() == EVRING_OK; })); });
  expect_served(kBob);
  EXPECT_EQ(list(daemon.admin_socket()).front(), "user:60001/kept");
}

}  // namespace
}  // namespace evring::test
