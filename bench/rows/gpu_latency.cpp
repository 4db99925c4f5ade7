// How long a GPU record takes to reach another process.
#include <cstdint>
#include <vector>

#include "bench/harness/gpu.hpp"
#include "bench/harness/pair.hpp"
#include "bench/harness/row.hpp"
#include "bench/links/cuda_links.hpp"
#include "bench/links/evring_link.hpp"

namespace evring::bench {
namespace {

// The leader's clock runs until the follower's acknowledgement, a store that costs all the same.
void wake_host(Pair& pair) {
  const Gpu gpu(pair.memory());
  EvringLink evring(pair, gpu.stream(), WaitPolicy::kSpin);
  CudaLink cuda(pair, gpu);
  PolledCudaLink polled(pair, gpu);
  BareStreamLink bare(pair, gpu);
  const Lane woken = pair.lane();
  std::uint64_t wakes = 0;
  const auto turn = [&](auto& link, Block& block) {
    block.each([&](std::uint64_t n) {
      ++wakes;
      if (pair.leads()) {
        block.add(time_of([&] {
          link.record(n);
          link.announce(n);
          woken.theirs.spin_until(wakes);
        }));
      } else {
        link.synchronize(n);
        woken.mine.set(wakes);
      }
    });
    gpu.synchronize();
  };
  pair.compete({.rounds = 100, .steps = 200}, turn, evring, cuda, polled, bare);
}

// Each step is a round trip. A block fits in a stream's queue, so the hosts can run ahead.
void hop(Pair& pair) {
  const Gpu gpu(pair.memory());
  const auto turn = [&](auto& link, Block& block) {
    const Clock::duration round_trips = time_of([&] {
      block.each([&](std::uint64_t n) {
        if (!pair.leads()) {
          link.wait_ahead(n);
        }
        link.record(n);
        link.announce(n);
        if (pair.leads()) {
          link.wait_ahead(n);
        }
      });
      gpu.synchronize();
    });
    block.add_mean(round_trips / 2);
  };
  compete_on_gpu(pair, gpu, {.rounds = 60, .steps = 100}, turn);
}

}  // namespace

std::vector<Row> gpu_latency_rows() {
  return {
      {"gpu/wake-host",
       "from a record call until a spinning host waiter in another process has answered",
       Pair::of(wake_host),
       {within(1, CudaLink::kName), within(1, PolledCudaLink::kName)}},
      {"gpu/hop",
       "a hop between two processes' streams, mean of 200, no kernels; CUDA needs a host "
       "handshake, the others wait ahead",
       Pair::of(hop),
       {faster(18, CudaLink::kName)}},
  };
}

}  // namespace evring::bench
