// What the tests of host channels share. Those on GPUs are among the conformance tests.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <evring/evring.hpp>
#include <string>

#include "tests/support/child.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/rpc.hpp"
#include "tests/support/stream.hpp"

namespace evring::test {

using namespace std::chrono_literals;

class WithChannels : public testing::Test {
 protected:
  [[nodiscard]] bool has_no_buffer_soon() const {
    return eventually([&] { return domain_status(daemon_).buffers() == 0; });
  }

  Daemon daemon_;
};

inline evring::Channel make_channel(evring_channel_mode mode = EVRING_CHANNEL_QUEUE,
                                    std::uint32_t slots = 4) {
  return evring::Channel({.slots = slots, .slot_bytes = 64, .mode = mode, .name = "c"});
}

inline evring::Channel open_channel() { return evring::Channel::open("c", kPatience); }

inline std::string text_of(const Slot& slot) {
  return {static_cast<const char*>(slot.data()), slot.size()};
}

inline std::uint64_t put(evring::Channel& channel, const std::string& text,
                         Duration timeout = kPatience) {
  Slot slot = channel.write(kHost, {timeout});
  std::ranges::copy(text, static_cast<char*>(slot.data()));
  slot.set_size(text.size());
  return slot.commit();
}

// The next message, or the name of the error.
inline std::string get(evring::Channel& channel, Duration timeout = kPatience) try {
  return text_of(channel.read(kHost, {timeout}));
} catch (const Error& error) {
  return evring_status_name(error.status());
}

// A process that does something with the channel "c", and then keeps all that it has.
class Member : public Child {
 public:
  explicit Member(const std::function<void(evring::Channel&)>& body)
      : Child([&](test::Channel& parent) {
          body(*new evring::Channel(open_channel()));
          parent.notify();
          sleep_until_killed();
        }) {
    await();
  }
};

// Keeps a slot for as long as the process lives.
inline void keep(Slot slot) { new Slot(std::move(slot)); }

}  // namespace evring::test
