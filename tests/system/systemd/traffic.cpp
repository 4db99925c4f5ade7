// Two processes pass a checked payload back and forth, until "stop" is recorded on.
//
// With the argument `stall`: begins a record on "stalled", and never completes it.
#include <unistd.h>

#include <cstdint>
#include <evring/evring.hpp>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tests/support/process.hpp"
#include "tests/support/shared.hpp"

namespace evring::test {
namespace {

struct Payload {
  std::uint64_t value;
  bool last;
};

void expect_value(const Payload& payload, std::uint64_t value) {
  if (payload.value != value) {
    throw std::runtime_error("expected " + std::to_string(value) + ", read " +
                             std::to_string(payload.value));
  }
}

int answer(Payload& payload) {
  const Event ping = Event::open("ping", kHangGuard);
  Event pong = Event::open("pong", kHangGuard, {.producer = true});
  for (std::uint64_t round = 1;; ++round) {
    ping.fence(round).synchronize(kHangGuard);
    expect_value(payload, 2 * round);
    const bool last = payload.last;
    ++payload.value;
    pong.record(kHost, round);
    if (last) {
      return 0;
    }
  }
}

int play() {
  const Shared<Payload> payload;
  Process partner([&] { return answer(*payload); });
  const Event stop = Event::open("stop");
  Event ping({.name = "ping", .producer = true});
  const Event pong({.name = "pong"});
  for (std::uint64_t round = 1; !payload->last; ++round) {
    *payload = {2 * round, stop.fence(1).query()};
    ping.record(kHost, round);
    pong.fence(round).synchronize(kHangGuard);
    expect_value(*payload, 2 * round + 1);
    usleep(1000);  // Leaves the processors to the daemon's restarts.
  }
  return partner.wait();
}

int stall() {
  const Promise promise = Event::open("stalled").begin();
  return pause();
}

}  // namespace
}  // namespace evring::test

int main(int argc, char** argv) try {
  const bool stall = argc > 1 && std::string_view(argv[1]) == "stall";
  return stall ? evring::test::stall() : evring::test::play();
} catch (const std::exception& error) {
  std::cerr << "traffic: " << error.what() << '\n';
  return 1;
}
