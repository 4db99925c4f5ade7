// Stream to stream: ping-pong between two processes on one GPU.
#include <array>
#include <cstdint>
#include <vector>

#include "bench/harness/job.hpp"
#include "bench/links/gpu_links.hpp"
#include "tests/support/board.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/shared.hpp"

namespace evring::bench {
namespace {

// Each step is a round trip. A block fits in a stream's queue, so the hosts can run ahead.
void time_hops(Team& team, auto& link, Block& block, auto work, auto drain) {
  const Clock::duration round_trips = block.time([&] {
    block.each([&](std::uint64_t n) {
      if (!team.leads()) {
        link.wait_ahead(n);
      }
      work();
      link.record(n);
      link.announce(n);
      if (team.leads()) {
        link.wait_ahead(n);
      }
    });
    drain();
  });
  block.add(round_trips, 2 * block.size());
  require(link.has_heard(block.last_step()), "a stream did not wait");
}

void bare_hops(Team& team) {
  Field field(team);
  const auto turn = [&](auto& link, Block& block) {
    time_hops(team, link, block, [] {}, [&] { field.gpu.synchronize(); });
  };
  team.compete("", {.blocks = 40, .steps = 100}, turn, field.evring, field.cuda,
               apart(field.rocm, {.blocks = 40, .steps = RocmRing::kSlots}), field.bare);
}

// The leader's kernel fills a buffer and the follower's checks it, which proves the order. Every
// host sleeps until its block ends, which takes the least CPU.
void kernel_hops(Team& team, const test::Shared<test::Board>& board) {
  Field field(team);
  const test::cuda::Context context(board);
  CUfunction kernel = team.leads() ? context.kernels().fill : context.kernels().check;
  CUdeviceptr payload = context.payload();
  std::uint64_t launches = 0;

  const auto launch = [&] {
    ++launches;
    std::array<void*, 2> arguments{&payload, &launches};
    EVRING_CUDA_CALL(cuLaunchKernel, kernel, 1, 1, 1, test::Payload::kWords, 1, 1, 0,
                     field.gpu.stream(), arguments.data(), nullptr);
  };
  const auto turn = [&](auto& link, Block& block) {
    time_hops(team, link, block, launch, [&] { field.gpu.sleep_until_idle(); });
    require(team.leads() || board->payload.matches == launches, "a kernel ran out of turn");
  };
  // ROCm's ring takes no longer block, and all get the same so that their ends weigh alike.
  team.compete("", {.blocks = 40, .steps = RocmRing::kSlots}, turn, field.evring, field.cuda,
               field.rocm, field.bare);
}

void hop_with_kernels(const Trial& trial) {
  const test::Shared<test::Board> board;
  Team::run(trial, [&](Team& team) { kernel_hops(team, board); });
}

}  // namespace

std::vector<Job> gpu_hop_jobs() {
  return {{"gpu/hop-empty", Team::of(bare_hops)}, {"gpu/hop-kernel", hop_with_kernels}};
}

}  // namespace evring::bench
