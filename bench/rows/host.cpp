// Host to host: ping-pong between two pinned processes.
#include <cstdint>

#include "bench/harness/pair.hpp"
#include "bench/harness/row.hpp"
#include "bench/links/evring_link.hpp"
#include "bench/links/host_links.hpp"

namespace evring::bench {
namespace {

void ping_pong(Pair& pair, Plan plan, auto&&... links) {
  const auto turn = [&](auto& link, Block& block) {
    block.each([&](std::uint64_t n) {
      if (pair.leads()) {
        const auto round_trip = time_of([&] {
          link.record(n);
          link.synchronize(n);
        });
        block.add(round_trip / 2);
      } else {
        link.synchronize(n);
        link.record(n);
      }
    });
  };
  pair.compete(plan, turn, links...);
}

void default_policy(Pair& pair) {
  EvringLink evring(pair, kHost);
  SpinLink spin(pair);
  ping_pong(pair, {.rounds = 500, .steps = 200}, evring, spin);
}

void blocking_policy(Pair& pair) {
  EvringLink evring(pair, kHost, WaitPolicy::kBlocking);
  FutexLink futex(pair);
  ping_pong(pair, {.rounds = 100, .steps = 200}, evring, futex);
}

}  // namespace

std::vector<Row> host_rows() {
  return {
      {"host/ping-pong",
       "half a round trip between two processes, default policy",
       Pair::of(default_policy),
       {within(1.5, SpinLink::kName)}},
      {"host/ping-pong-blocking",
       "half a round trip between two processes, blocking policy",
       Pair::of(blocking_policy),
       {within(1.1, FutexLink::kName)}},
  };
}

}  // namespace evring::bench
