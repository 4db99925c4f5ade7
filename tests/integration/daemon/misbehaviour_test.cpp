// Whatever one user's clients do, the daemon lives, stays small and serves another user.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <deque>
#include <random>

#include "base/futex.hpp"
#include "base/socket_files.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "shm/handle.hpp"
#include "tests/integration/daemon/users.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/raw_client.hpp"

namespace evring::test {
namespace {

using base::concat;

std::span<shm::Word64> words_of(const shm::Arena& arena) {
  return {reinterpret_cast<shm::Word64*>(&arena.header()),
          arena.mapped_bytes() / sizeof(shm::Word64)};
}

// For calls whose answer may be anything, so long as there is one.
void ignoring_refusal(const std::function<void()>& attempt) {
  try {
    attempt();
  } catch (const base::Error& error) {
    EXPECT_EQ(std::string_view(error.what()).find("silent"), std::string_view::npos);
  }
}

// Stops early if the daemon ends the connection or stops reading.
void send_all(const base::Connection& connection, std::string_view bytes) {
  while (!bytes.empty() &&
         base::wait_for(connection.fd(), POLLOUT, base::Deadline::after(std::chrono::seconds(1)))) {
    const ssize_t sent = send(connection.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    bytes.remove_prefix(sent > 0 ? sent : bytes.size());
  }
}

// A whole conversation of `count` equal calls.
std::string calls(std::uint32_t count, std::string_view method, std::string_view request) {
  std::string bytes = concat(http2::kPreface, http2::settings());
  for (std::uint32_t i = 0; i < count; ++i) {
    bytes += http2::request(2 * i + 1, concat("/evring.v1.EventService/", method), request);
  }
  return bytes;
}

class Misbehaviour : public testing::Test {
 protected:
  // Runs `rounds` rounds, and up to as many again while another user is being served.
  void expect_harmless(int rounds, const std::function<void(int round)>& misbehave) {
    // Being served is what counts here. Under a sanitizer on a busy machine it takes seconds.
    test::apply({{"EVRING_DAEMON_TIMEOUT", kMemoryIsMeasurable ? "5" : "20"}});
    const std::int64_t kib = memory_kib(daemon_.pid(), "RssAnon");
    const std::ptrdiff_t descriptors = descriptor_count(daemon_.pid());
    Child culprit([&](Channel& parent) {
      for (int round = 0; round < 2 * rounds && !parent.readable(); ++round) {
        if (round == rounds) {
          parent.notify();
        }
        misbehave(round);
      }
      parent.await();
    });
    culprit.await();
    expect_served(kAlice);
    if (kMemoryIsMeasurable) {
      EXPECT_LT(memory_kib(daemon_.pid(), "RssAnon") - kib, 256 * 1024);
    }
    culprit.notify();
    culprit.join();
    expect_served(kBob);
    EXPECT_TRUE(eventually([&] { return descriptor_count(daemon_.pid()) < descriptors + 16; }));
    EXPECT_LT(daemon_.log().size(), 32 * 1024);
    EXPECT_EQ(daemon_.stop(), 0);
  }

  // Gives the daemon events, names and open calls to look after in the arena.
  shm::Arena busy_arena() {
    for (int i = 0; i < 100; ++i) {
      daemon_.create(std::to_string(i));
    }
    send_all(connect(), calls(1, "WatchEvents", ""));
    send_all(connect(), calls(1, "WaitEvent", wait_request("0")));
    EXPECT_TRUE(daemon_.comes_to_have_waits(2));
    return fetch_arena(daemon_.socket());
  }

  void make_daemon_read(const shm::Arena& arena, int round) const {
    base::futex_ring(arena.header().doorbell);
    domain_status(daemon_);
    for (const char* method : {"GetEvent", "RecordEvent", "AbortEvent", "CreateEvent"}) {
      ignoring_refusal([&] {
        call<v1::DeleteEventResponse>(daemon_.socket(), method,
                                      about<v1::GetEventRequest>(std::to_string(round)));
      });
    }
    call<v1::ListEventsResponse>(daemon_.socket(), "ListEvents", v1::ListEventsRequest());
  }

  static std::string wait_request(const std::string& name) {
    auto request = about<v1::WaitEventRequest>(name);
    request.set_sequence(1000);
    return request.SerializeAsString();
  }

  const base::Connection& connect() {
    return held_.emplace_back(base::connect_to(daemon_.socket(), SOCK_STREAM));
  }

  SharedDaemon daemon_{
      "[limits]\nevents_per_domain = 512\nclients_per_domain = 16\nconnections_per_domain = 128"};
  std::deque<base::Connection> held_;
};

TEST_F(Misbehaviour, ScribblingOverTheWholeArena) {
  const shm::Arena arena = busy_arena();
  std::mt19937_64 random(1);
  expect_harmless(40, [&](int round) {
    // Small numbers pass for indices and positions, which large ones never would.
    constexpr std::array<std::uint64_t, 4> kMasks = {0x1'0000'0001, 0x3F'0000'003F, 0, UINT64_MAX};
    for (shm::Word64& word : words_of(arena)) {
      word.store(round % 5 < 4 ? random() & kMasks.at(round % 5) : UINT64_MAX,
                 std::memory_order_relaxed);
    }
    make_daemon_read(arena, round);
  });
}

TEST_F(Misbehaviour, PunchingHolesInTheArena) {
  const shm::Arena arena = busy_arena();
  const auto bytes = static_cast<off_t>(words_of(arena).size_bytes());
  EXPECT_EQ(ftruncate(arena.fd(), 0), -1);
  EXPECT_EQ(ftruncate(arena.fd(), 2 * bytes), -1);
  EXPECT_EQ(fcntl(arena.fd(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE), -1);
  expect_harmless(40, [&](int round) {
    checked(fallocate(arena.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, bytes), "punch");
    make_daemon_read(arena, round);
  });
}

TEST_F(Misbehaviour, RingingTheDoorbellWithoutPause) {
  const shm::Arena arena = busy_arena();
  expect_harmless(100'000, [&](int) {
    arena.block(shm::Resource::kRings, 0).attention = UINT64_MAX;
    arena.header().next_break_at = 1;
    base::futex_ring(arena.header().doorbell);
    base::futex_ring(arena.header().activity);
    base::futex_wake_all(arena.client(0).life);
  });
}

TEST_F(Misbehaviour, OfferingWhatIsNoArenaOrTooLarge) {
  const shm::Geometry good =
      shm::Arena::create({.events = 64, .clients = 1, .losses = 0}).geometry();
  const auto refuses = [&](const base::UniqueFd& fd, evring_status status, const char* words) {
    EXPECT_REFUSED(offer_arena(daemon_.socket(), fd.get()), status, words);
  };
  expect_harmless(20, [&](int) {
    std::array<int, 2> ends{};
    checked(pipe(ends.data()), "pipe");
    refuses(base::UniqueFd(ends[0]), EVRING_INVALID_ARGUMENT, "sealed");
    refuses(base::UniqueFd(ends[1]), EVRING_INVALID_ARGUMENT, "sealed");
    refuses(base::UniqueFd(open(daemon_.dir().path().c_str(), O_RDONLY)), EVRING_INVALID_ARGUMENT,
            "sealed");
    refuses(forge_arena(good, false), EVRING_INVALID_ARGUMENT, "sealed");

    shm::Geometry geometry = good;
    geometry.notes.offset = 0;
    refuses(forge_arena(geometry), EVRING_INVALID_ARGUMENT, "misplaced");
    geometry = good;
    geometry.clients.count = UINT32_MAX;
    refuses(forge_arena(geometry), EVRING_INVALID_ARGUMENT, "counts");

    const shm::Arena full = shm::Arena::create({.events = 1 << 20, .clients = 1});
    full.blocks_used(shm::Resource::kRings) = UINT32_MAX;
    refuses(base::UniqueFd(dup(full.fd())), EVRING_QUOTA_EXCEEDED, "limits.");

    // It takes no memory, but a few of these would use up the daemon's addresses.
    geometry = good;
    geometry.entries[0].count = geometry.notes.count = geometry.stamps.count = 1 << 22;
    geometry.blocks[0].count = geometry.notes.count / shm::kBlockSize;
    geometry.entries[0].stride = geometry.notes.stride = geometry.stamps.stride = 16 * 1024;
    refuses(forge_arena(laid_out(geometry)), EVRING_QUOTA_EXCEEDED, "limits.");
    EXPECT_EQ(domain_status(daemon_).arenas(), 0);
  });
}

TEST_F(Misbehaviour, OfferingArenaAfterArena) {
  expect_harmless(20, [&](int round) {
    const shm::Arena arena = shm::Arena::create({.events = 64, .clients = 1});
    if (round < 8) {
      offer_arena(daemon_.socket(), arena.fd());
    } else {
      EXPECT_REFUSED(offer_arena(daemon_.socket(), arena.fd()), EVRING_QUOTA_EXCEEDED, "8 arenas");
    }
  });
}

TEST_F(Misbehaviour, FloodingItWithConnections) {
  const std::string packets = base::descriptor_socket_of(daemon_.socket());
  expect_harmless(1000, [&](int round) {
    ignoring_refusal([&] {
      send_all(connect(), round % 2 == 0 ? "" : "this is not the preface of HTTP/2");
      base::send_packet(held_.emplace_back(base::connect_to(packets, SOCK_SEQPACKET)).fd(), "\xFF");
    });
    while (held_.size() > 400) {
      held_.pop_front();
    }
  });
}

TEST_F(Misbehaviour, FloodingItWithCallsAndReadingNoAnswer) {
  for (int i = 0; i < 100; ++i) {
    daemon_.create(std::to_string(i));
    daemon_.create(std::string(200, 'n') + std::to_string(i));
  }
  const std::array floods = {calls(400, "ListEvents", ""), calls(400, "WatchEvents", ""),
                             calls(400, "WaitEvent", wait_request("0")),
                             calls(400, "GetEvent", "\x0A\x01\xFF"),  // The name is not UTF-8.
                             calls(400, "NoSuchCall", "")};
  expect_harmless(10, [&](int round) { send_all(connect(), floods.at(round % floods.size())); });
}

TEST_F(Misbehaviour, KeepingTensOfThousandsOfCallsOpen) {
  const std::string flood = calls(8000, "GetStatus", "");
  expect_harmless(4, [&](int) { send_all(connect(), flood); });
}

TEST_F(Misbehaviour, StallingHalfwayThroughEverything) {
  const shm::ArenaId id = fetch_arena(daemon_.socket()).id();
  internal::v1::DescriptorRequest fetch;
  fetch.set_arena_id(id.data(), sizeof id);
  const std::string whole = calls(1, "GetEvent", std::string(100, '\0'));
  expect_harmless(25, [&](int round) {
    send_all(connect(), whole.substr(0, round * whole.size() / 50));
    const base::Connection& packets = held_.emplace_back(
        base::connect_to(base::descriptor_socket_of(daemon_.socket()), SOCK_SEQPACKET));
    ignoring_refusal([&] {
      for (int i = 0; i < 1000; ++i) {
        base::send_packet(packets.fd(), fetch.SerializeAsString());
      }
    });
  });
}

TEST_F(Misbehaviour, TextPutIntoTheArenaComesOutPlain) {
  const v1::Event made = daemon_.create("name");
  const shm::Arena arena = fetch_arena(daemon_.socket());
  const std::uint32_t ring = shm::decode_text(made.handle()).ring;
  const std::span notes(reinterpret_cast<shm::Word64*>(&arena.notes(ring)),
                        sizeof(shm::Notes) / sizeof(shm::Word64));
  // With no terminating zero anywhere.
  std::ranges::fill(notes, std::bit_cast<std::uint64_t>(
                               std::array{'\x1B', '[', 'm', '\n', '\xFF', '\xC2', '\x9B', 'x'}));
  arena.ring(ring).notes = shm::kHasName | shm::kHasLabels | shm::kHasReport;
  arena.ring(ring).cause = 99;

  v1::GetEventRequest request;
  request.set_handle(made.handle());
  const auto event = call<v1::Event>(daemon_.socket(), "AbortEvent", request);
  const v1::Failure& failure = event.failure();
  for (const std::string& text : {event.name(), event.group(), event.label(), failure.reason(),
                                  failure.culprit().command(), failure.culprit().label()}) {
    EXPECT_TRUE(text.starts_with("?[m????x?[m")) << text;
    EXPECT_EQ(text, base::make_plain(text, EVRING_NAME_SIZE - 1));
  }
  EXPECT_REFUSED(call<v1::Record>(daemon_.socket(), "RecordEvent", request), EVRING_ABORTED,
                 "?[m????x");
  EXPECT_NE(daemon_.log().find("?[m????x"), std::string::npos);
  EXPECT_EQ(daemon_.log().find('\x1B'), std::string::npos);
}

TEST_F(Misbehaviour, OpenAndStalledCallsDoNotHoldUpAStop) {
  daemon_.create("event");
  Child waiter([&] { EXPECT_REFUSED(daemon_.wait("event"), EVRING_UNAVAILABLE, ""); });
  Child watcher([&] { EXPECT_REFUSED(daemon_.watch_names(), EVRING_UNAVAILABLE, ""); });
  connect();
  send_all(connect(), calls(20, "WatchEvents", ""));
  v1::WatchEventsRequest by_admin;
  by_admin.set_domain(domain_status(daemon_).name());
  send_all(held_.emplace_back(base::connect_to(daemon_.admin_socket(), SOCK_STREAM)),
           calls(1, "WatchEvents", by_admin.SerializeAsString()));
  ASSERT_TRUE(daemon_.comes_to_have_waits(23));
  for (int i = 0; i < 50; ++i) {  // Fills the window of the watches that nobody reads.
    daemon_.create(std::string(200, 'n') + std::to_string(i));
  }
  EXPECT_EQ(daemon_.stop(), 0);
  waiter.join();
  watcher.join();
  EXPECT_FALSE(std::filesystem::exists(daemon_.socket()));
  EXPECT_FALSE(std::filesystem::exists(daemon_.admin_socket()));
}

}  // namespace
}  // namespace evring::test
