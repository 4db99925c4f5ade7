// Handles, names and C arguments that are wrong.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <evring/evring.hpp>
#include <random>
#include <thread>

#include "shm/handle.hpp"
#include "tests/support/child.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/rpc.hpp"

namespace evring::test {
namespace {

using namespace std::chrono_literals;
using detail::check;

// A refusal that came only once the daemon timeout had passed would meet the hang guard first.
class BadInput : public testing::Test {
 protected:
  BadInput() { test::apply({{"EVRING_DAEMON_TIMEOUT", "1000"}}); }
  ~BadInput() override { test::apply({{"EVRING_DAEMON_TIMEOUT", std::nullopt}}); }

  Daemon daemon_;
};
using BadHandles = BadInput;
using BadNames = BadInput;
using BadArguments = BadInput;

void expect_invalid(std::span<const std::byte> handle, std::string_view words) {
  EXPECT_REFUSED(Event::from_ipc_handle(handle), EVRING_INVALID_HANDLE, words);
  EXPECT_REFUSED(Fence::from_ipc_handle(handle), EVRING_INVALID_HANDLE, words);
}

TEST_F(BadHandles, OfAnyOtherLengthAreInvalid) {
  in_child([] {
    Event event;
    std::array<std::byte, 2 * sizeof(Handle)> bytes{};
    std::ranges::copy(event.record(kHost).ipc_handle().bytes(), bytes.begin());
    for (std::size_t size = 0; size <= bytes.size(); ++size) {
      if (size != sizeof(Handle)) {
        expect_invalid(std::span(bytes).first(size), base::concat("this has ", size));
      }
    }
  });
}

TEST_F(BadHandles, ThatAreZeroedOrRandomNeverReachTheDaemon) {
  daemon_.suspend();
  in_child([] {
    expect_invalid(Handle().bytes(), "not an evring handle");
    std::mt19937_64 random(1);
    for (int round = 0; round < 1000; ++round) {
      std::array<std::uint64_t, 8> words{};
      std::ranges::generate(words, std::ref(random));
      expect_invalid(std::as_bytes(std::span(words)), "not an evring handle");
    }
  });
}

TEST_F(BadHandles, WithAnyOneBitFlippedAreInvalid) {
  in_child([] {
    Event event;
    for (const Handle& good : {event.ipc_handle(), event.record(kHost).ipc_handle()}) {
      for (std::size_t bit = 0; bit < 8 * sizeof good; ++bit) {
        auto altered = std::bit_cast<shm::HandleBytes>(good);
        altered[bit / 8] ^= std::byte{1} << bit % 8;
        expect_invalid(altered, bit < 32 ? "not an evring handle" : "altered");
      }
      EXPECT_TRUE(Event::from_ipc_handle(good).query());
    }
  });
}

TEST_F(BadHandles, WithAGoodChecksumStillNameNoEventThatNeverWas) {
  in_child([] {
    Event event;
    const shm::Handle good = shm::decode(event.record(kHost).ipc_handle().bytes());
    const auto with = [&good](auto field, auto value) {
      shm::Handle changed = good;
      changed.*field = value;
      return shm::encode(changed);
    };
    expect_invalid(with(&shm::Handle::ring, UINT32_MAX), "never been used");
    expect_invalid(with(&shm::Handle::ring, good.ring + 1), "never existed");
    expect_invalid(with(&shm::Handle::base, good.base + 1), "never existed");
    expect_invalid(with(&shm::Handle::base, 0U), "cannot exist");
    expect_invalid(with(&shm::Handle::sequence, UINT64_MAX), "cannot exist");
    EXPECT_REFUSED(Fence::from_ipc_handle(event.ipc_handle()), EVRING_INVALID_HANDLE,
                   "not a fence's");
  });
}

TEST_F(BadHandles, AsTextMustBeExact) {
  in_child([] {
    const std::string text = Event().ipc_handle().text();
    EXPECT_EQ(Handle::from_text(text).text(), text);
    for (const std::string& bad : {std::string(), text.substr(1), text + "0", "g" + text.substr(1),
                                   std::string(text.size(), '0')}) {
      EXPECT_REFUSED(Handle::from_text(bad), EVRING_INVALID_HANDLE, "handle") << bad;
    }
  });
}

TEST_F(BadHandles, FromAnotherDaemonAreForeignAndOpeningCreatesNothing) {
  const Daemon other;
  const auto foreign = Handle::from_text(
      call<v1::Event>(other.socket(), "CreateEvent", v1::CreateEventRequest()).handle());
  daemon_.select();
  in_child([&] {
    EXPECT_REFUSED(Event::from_ipc_handle(foreign), EVRING_WRONG_DOMAIN, "another daemon");
    EXPECT_REFUSED(Event::open("nobody"), EVRING_NOT_FOUND, "\"nobody\"");
    EXPECT_REFUSED(Event::open("nobody", 20ms, {.producer = true}), EVRING_NOT_FOUND, "\"nobody\"");
    const v1::DomainStatus status = domain_status(daemon_);
    EXPECT_EQ(status.arenas(), 0);
    EXPECT_EQ(status.names(), 0);
    EXPECT_EQ(status.waits(), 0);

    const Event own;
    EXPECT_REFUSED(Event::from_ipc_handle(foreign), EVRING_WRONG_DOMAIN, "another daemon");
    EXPECT_EQ(domain_status(daemon_).events(), 1);
  });
}

TEST_F(BadNames, AreRefusedWithoutEchoingWhatIsWrongWithThem) {
  in_child([] {
    const std::vector<std::pair<std::string, std::string>> cases = {
        {"", "is empty"},
        {std::string(EVRING_NAME_SIZE, 'n'), "has 256 bytes"},
        {std::string(1 << 20, 'n'), "has 1048576 bytes"},
        {std::string("a\0b", 3), "zero byte"},
        {"a\nb", "\"a?b\""},
        {"a\x1B[2J", "\"a?[2J\""},
        {"a\x7F", "\"a?\""},
        {"a\xC2\x9B", "\"a??\""},           // A control sequence introducer.
        {"a\xE2\x80\xA8", "\"a???\""},      // A line separator.
        {"caf\xE9", "\"caf?\""},            // Latin-1.
        {"a\xE2\x82", "\"a??\""},           // Cut short.
        {"a\xC0\xAF", "\"a??\""},           // Overlong.
        {"a\xED\xA0\x80", "\"a???\""},      // A surrogate.
        {"a\xF4\x90\x80\x80", "\"a????\""}  // Beyond Unicode.
    };
    for (const auto& bad : cases) {
      EXPECT_REFUSED(Event({.name = bad.first}), EVRING_INVALID_ARGUMENT, bad.second);
      EXPECT_REFUSED(Event::open(bad.first, kForever), EVRING_INVALID_ARGUMENT, bad.second);
      EXPECT_REFUSED(Event({.group = bad.first}), EVRING_INVALID_ARGUMENT, bad.second);
      EXPECT_REFUSED(Event({.label = bad.first}), EVRING_INVALID_ARGUMENT, bad.second);
    }
    EXPECT_REFUSED(set_label("a\tb"), EVRING_INVALID_ARGUMENT, "\"a?b\"");
  });
  EXPECT_EQ(domain_status(daemon_).library_calls(), 0);
}

TEST_F(BadNames, DoNotIncludeOddOrLongOnes) {
  in_child([] {
    for (const std::string& name : {std::string(EVRING_NAME_SIZE - 1, 'n'), std::string("../a b/"),
                                    std::string("100%25 \"%s\""), std::string("größe-層-🙂")}) {
      const Event event({.name = name});
      EXPECT_EQ(Event::open(name).info().name, name);
      EXPECT_REFUSED(Event({.name = name}), EVRING_ALREADY_EXISTS, name);
    }
  });
}

TEST_F(BadArguments, NullPointersAreRefusedAndChangeNothing) {
  in_child([] {
    const Event owner;
    evring_event* const event = owner.native();
    evring_event* opened = nullptr;
    evring_promise* promise = nullptr;
    evring_handle handle = owner.ipc_handle().native;
    evring_event_info info = owner.info();
    std::array<char, EVRING_HANDLE_TEXT_SIZE> text{};
    std::uint64_t sequence = 0;
    bool completed = false;
    const std::array statuses = {
        evring_event_create(nullptr, nullptr),
        evring_event_open(nullptr, 0, nullptr, &opened),
        evring_event_open("name", 0, nullptr, nullptr),
        evring_event_import(&handle, sizeof handle, nullptr, nullptr),
        evring_event_export(nullptr, &handle),
        evring_event_export(event, nullptr),
        evring_event_record(nullptr, evring_host_stream(), 0, &sequence),
        evring_event_latest(nullptr, &sequence),
        evring_event_latest(event, nullptr),
        evring_event_query(nullptr, &completed),
        evring_event_query(event, nullptr),
        evring_event_synchronize(nullptr, 0),
        evring_event_wait(nullptr, evring_host_stream(), &sequence),
        evring_event_declare_producer(nullptr),
        evring_event_abort(nullptr, "reason"),
        evring_event_get_info(nullptr, &info),
        evring_event_get_info(event, nullptr),
        evring_event_begin(nullptr, 0, &promise),
        evring_event_begin(event, 0, nullptr),
        evring_promise_complete(nullptr),
        evring_promise_fail(nullptr, "reason"),
        evring_fence_query(evring_promise_fence(nullptr), &completed),
        evring_fence_query({event, 0}, nullptr),
        evring_fence_synchronize({}, 0),
        evring_fence_wait({}, evring_host_stream(), nullptr),
        evring_fence_export({}, &handle),
        evring_fence_export({event, 0}, nullptr),
        evring_fence_import(&handle, sizeof handle, nullptr),
        evring_handle_to_text(nullptr, text.data()),
        evring_handle_to_text(&handle, nullptr),
        evring_handle_from_text(nullptr, &handle),
        evring_handle_from_text(owner.ipc_handle().text().c_str(), nullptr),
        evring_socket_path(nullptr, 256),
        evring_set_label(nullptr),
        evring_device_count(EVRING_BACKEND_CUDA, nullptr),
    };
    for (std::size_t i = 0; i < statuses.size(); ++i) {
      EXPECT_EQ(statuses[i], EVRING_INVALID_ARGUMENT) << "call " << i;
    }
    EXPECT_EQ(evring_event_import(nullptr, sizeof handle, nullptr, &opened), EVRING_INVALID_HANDLE);
    evring_event_close(nullptr);
    evring_event_retain(nullptr);
    evring_event_release(nullptr);
    evring_promise_drop(nullptr);
    EXPECT_TRUE(opened == nullptr && promise == nullptr && !completed);
    EXPECT_EQ(owner.info().sequence, 0);
  });
}

TEST_F(BadArguments, SizesAndNumbersOutOfRangeAreRefused) {
  in_child([] {
    const Event event;
    const auto create_with = [](std::size_t offset, std::uint32_t value) {
      evring_event_options options = EVRING_EVENT_OPTIONS_INIT;
      std::memcpy(reinterpret_cast<char*>(&options) + offset, &value, sizeof value);
      evring_event* made = nullptr;
      check(evring_event_create(&options, &made));
    };
    for (const std::uint32_t size :
         {0U, std::uint32_t{offsetof(evring_event_options, label)}, ~0U}) {
      EXPECT_REFUSED(create_with(0, size), EVRING_INVALID_ARGUMENT, "size");
    }
    EXPECT_REFUSED(create_with(offsetof(evring_event_options, wait_policy), 99),
                   EVRING_INVALID_ARGUMENT, "99");
    EXPECT_REFUSED(create_with(offsetof(evring_event_options, device), 99), EVRING_INVALID_ARGUMENT,
                   "99");

    evring_event_options named = EVRING_EVENT_OPTIONS_INIT;
    named.name = "name";
    evring_event* opened = nullptr;
    EXPECT_REFUSED(check(evring_event_open("name", 0, &named, &opened)), EVRING_INVALID_ARGUMENT,
                   "creator");
    EXPECT_REFUSED(Event::open("name", -1s), EVRING_INVALID_ARGUMENT, "negative");
    EXPECT_REFUSED(flush(-1s), EVRING_INVALID_ARGUMENT, "negative");
    EXPECT_REFUSED(event.fence(UINT64_MAX).query(), EVRING_INVALID_ARGUMENT, "beyond");

    evring_event_info info{};
    EXPECT_REFUSED(check(evring_event_get_info(event.native(), &info)), EVRING_INVALID_ARGUMENT,
                   "size");
    std::string path(socket_path().size(), '-');  // No room for the terminating zero.
    EXPECT_EQ(evring_socket_path(path.data(), path.size()), EVRING_INVALID_ARGUMENT);
    EXPECT_EQ(path.front(), '-');
  });
}

TEST_F(BadArguments, TheLastErrorIsEachThreadsOwnAndOutlivesSuccesses) {
  in_child([] {
    evring_event* event = nullptr;
    ASSERT_EQ(evring_event_open("mine", 0, nullptr, &event), EVRING_NOT_FOUND);
    const evring_error* mine = evring_last_error();
    std::thread([] {
      EXPECT_EQ(evring_last_error()->status, EVRING_OK);
      EXPECT_STREQ(evring_last_error()->message, "");
      EXPECT_EQ(evring_flush(-1), EVRING_INVALID_ARGUMENT);
      EXPECT_EQ(evring_last_error()->status, EVRING_INVALID_ARGUMENT);
    }).join();
    attach();
    EXPECT_EQ(mine->status, EVRING_NOT_FOUND);
    EXPECT_STREQ(mine->message, "no event, buffer or channel is named \"mine\"");
  });
}

}  // namespace
}  // namespace evring::test
