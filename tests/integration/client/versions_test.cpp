// A library, a program, a daemon and an arena of different ages.
#include <gtest/gtest.h>

#include <evring/evring.hpp>

#include "base/socket_files.hpp"
#include "shm/handle.hpp"
#include "tests/integration/client/mock_daemon.hpp"
#include "tests/support/child.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/raw_client.hpp"
#include "tests/support/rpc.hpp"

namespace evring::test {
namespace {

using base::concat;
using detail::check;

constexpr std::uint64_t kUnknownFeature = std::uint64_t{1} << 40;
constexpr std::string_view kUnknownField = "\xA2\x06\x03new";  // Field 100, a string.

shm::Geometry newer_geometry() {
  shm::Geometry geometry = shm::Arena::create({.events = 256, .clients = 8}).geometry();
  geometry.creator_version = {"9.8.7"};
  return geometry;
}

std::string read_exactly(int connection, std::size_t size) {
  std::string bytes(size, '\0');
  if (size > 0) {
    checked(recv(connection, bytes.data(), size, MSG_WAITALL), "recv");
  }
  return bytes;
}

// The message of a short gRPC call: the first DATA frame, less its length prefix.
std::string read_request(int connection) {
  read_exactly(connection, http2::kPreface.size());
  for (;;) {
    const std::string head = read_exactly(connection, 9);
    const std::string payload = read_exactly(connection, static_cast<unsigned char>(head[2]));
    if (head[3] == 0) {
      return payload.substr(5);
    }
  }
}

std::function<void(int)> refusing_with(http2::Fields trailers) {
  return [reply = http2::settings() + http2::headers(1, trailers, true)](int connection) {
    read_request(connection);
    say(connection, reply);
  };
}

TEST(Versions, UnknownFieldsAreIgnoredInBothDirections) {
  const Daemon daemon;
  int calls = 0;
  const MockDaemon relay([&](int connection) {
    const std::string reply = call_internal(daemon.socket(), calls++ == 0 ? "Attach" : "Lease",
                                            concat(read_request(connection), kUnknownField));
    say(connection, http2::settings() + http2::headers(1, {{":status", "200"}}, false) +
                        http2::message(1, concat(reply, kUnknownField), false) +
                        http2::headers(1, {{"grpc-status", "0"}, {"evring-news", "1"}}, true));
  });
  std::filesystem::create_symlink(base::descriptor_socket_of(daemon.socket()),
                                  base::descriptor_socket_of(relay.socket()));
  in_child([] { EXPECT_TRUE(Event().record(kHost).query()); });
}

TEST(Versions, ACallThatTheDaemonLacksIsUnsupported) {
  const MockDaemon older(refusing_with({{":status", "200"}, {"grpc-status", "12"}}));
  in_child([] { EXPECT_REFUSED(attach(), EVRING_UNSUPPORTED, "libevring " EVRING_VERSION_TEXT); });
}

TEST(Versions, AnErrorThatTheLibraryLacksKeepsItsMessage) {
  const MockDaemon newer(refusing_with({{":status", "200"},
                                        {"grpc-status", "9"},
                                        {"grpc-message", "Novelty: not%20today%1B"},
                                        {base::kErrorTrailer, "Novelty"}}));
  in_child([] {
    test::apply({{"EVRING_DAEMON_TIMEOUT", "1"}});
    EXPECT_REFUSED(attach(), EVRING_UNAVAILABLE, "not today?");
  });
}

TEST(Versions, TheDaemonNamesBothSidesToALibraryOfAnotherLayout) {
  const Daemon daemon;
  auto request = attach_request();
  request.set_library_version("9.8.7");
  const auto attach = [&] {
    call_internal(daemon.socket(), "Attach", request.SerializeAsString());
  };
  for (const std::uint32_t layout : {shm::kLayoutVersion - 1, shm::kLayoutVersion + 1}) {
    request.set_layout_version(layout);
    EXPECT_REFUSED(attach(), EVRING_UNSUPPORTED, concat("libevring 9.8.7 (layout ", layout));
    EXPECT_REFUSED(attach(), EVRING_UNSUPPORTED,
                   concat("evringd " EVRING_VERSION_TEXT " (layout ", shm::kLayoutVersion));
  }
  EXPECT_EQ(domain_status(daemon).clients(), 0);

  request.set_layout_version(shm::kLayoutVersion);
  request.set_features(shm::kKnownFeatures | kUnknownFeature);
  EXPECT_NO_THROW(attach());
}

TEST(Versions, TheLibraryAndTheDaemonNameBothSidesOfAnArenaTheyCannotUse) {
  const Daemon daemon;
  const shm::Arena served = fetch_arena(daemon.socket());
  shm::Geometry other_layout = newer_geometry();
  ++other_layout.layout_version;
  shm::Geometry demanding = newer_geometry();
  demanding.required_features = kUnknownFeature;

  for (const shm::Geometry& geometry : {other_layout, demanding}) {
    served.header().geometry = geometry;
    for (const std::string& words : {concat(EVRING_VERSION_TEXT " (layout ", shm::kLayoutVersion),
                                     concat("evringd 9.8.7 (layout ", geometry.layout_version,
                                            ", required features ", geometry.required_features)}) {
      EXPECT_REFUSED(offer_arena(daemon.socket(), forge_arena(geometry).get()), EVRING_UNSUPPORTED,
                     words);
      in_child([&] { EXPECT_REFUSED(attach(), EVRING_UNSUPPORTED, words); });
    }
  }
}

TEST(Versions, AnArenaWithLargerEntriesAndOptionalFeaturesWorks) {
  const Daemon daemon;
  shm::Geometry geometry = newer_geometry();
  geometry.optional_features = kUnknownFeature;
  geometry.client_set_bytes *= 2;
  for (shm::Table* table :
       {&geometry.clients, &geometry.journal, &geometry.notes, &geometry.stamps}) {
    table->stride *= 2;
  }
  for (std::size_t i = 0; i < shm::kResources.size(); ++i) {
    geometry.blocks[i].stride *= 2;
    geometry.entries[i].stride *= 2;
  }
  offer_arena(daemon.socket(), forge_arena(laid_out(geometry)).get());

  in_child([&] {
    const std::array<Event, 100> others;
    Event event({.name = "wide"});
    EXPECT_EQ(shm::decode(event.ipc_handle().bytes()).arena, geometry.id);
    EXPECT_TRUE(event.record(kHost).query());
    Child recorder([](Channel& parent) {
      set_label("recorder");
      const Promise promise = Event::open("wide").begin(2);
      parent.notify();
      sleep_until_killed();
    });
    recorder.await();
    recorder.kill();
    EXPECT_REFUSED(event.synchronize(), EVRING_PRODUCER_LOST, ", recorder)");
  });
}

// The checksum's place and formula are the same in every format, so they are pinned here.
TEST(Versions, AHandleOfANewerFormatNamesBothFormats) {
  const Daemon daemon;
  in_child([] {
    constexpr std::uint64_t kOdd = 0x9E37'79B9'7F4A'7C15;
    auto words = std::bit_cast<std::array<std::uint64_t, 8>>(Event().ipc_handle());
    words[0] += std::uint64_t{1} << 32;
    words[7] = 0;
    for (std::uint64_t i = 0; i < 7; ++i) {
      const std::uint64_t mixed = (words[i] + (i + 1) * kOdd) * kOdd;
      words[7] += (mixed ^ (mixed >> 32)) * kOdd;
    }
    EXPECT_REFUSED(Event::from_ipc_handle(std::bit_cast<Handle>(words)), EVRING_UNSUPPORTED,
                   "format 2, and evring " EVRING_VERSION_TEXT " reads format 1");
  });
}

template <class Known>
struct Grown {
  Known known;
  std::uint64_t added = 0;
};

template <class Options>
void expect_growth_is_handled(Options initial,
                              const std::function<evring_status(const Options*)>& use) {
  Grown<Options> options{initial};
  options.known.size = sizeof options;
  EXPECT_EQ(use(&options.known), EVRING_OK);
  options.added = 1;
  EXPECT_REFUSED(check(use(&options.known)), EVRING_UNSUPPORTED, EVRING_VERSION_TEXT);
  initial.flags = 1U << 31;
  EXPECT_REFUSED(check(use(&initial)), EVRING_UNSUPPORTED, EVRING_VERSION_TEXT);
}

TEST(Versions, ANewerProgramsStructsWorkUnlessTheyAskForSomethingNew) {
  const Daemon daemon;
  in_child([] {
    evring_event* event = nullptr;
    expect_growth_is_handled<evring_event_options>(
        EVRING_EVENT_OPTIONS_INIT,
        [&](const auto* options) { return evring_event_create(options, &event); });
    expect_growth_is_handled<evring_wait_options>(
        EVRING_WAIT_OPTIONS_INIT, [&](const auto* options) {
          return evring_fence_wait({event, 0}, evring_host_stream(), options);
        });

    Grown<evring_event_info> info{{}, 42};
    info.known.size = sizeof info;
    check(evring_event_get_info(event, &info.known));
    EXPECT_EQ(info.known.size, sizeof info.known);
    EXPECT_EQ(info.added, 42);
  });
}

}  // namespace
}  // namespace evring::test
