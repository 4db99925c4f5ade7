// What each call costs the host, beside CUDA's IPC events.
#include <array>
#include <cstddef>
#include <cstdint>
#include <evring/evring.hpp>
#include <string_view>
#include <vector>

#include "bench/harness/gpu.hpp"
#include "bench/harness/pair.hpp"
#include "bench/harness/row.hpp"
#include "bench/links/cuda_links.hpp"
#include "bench/links/evring_link.hpp"

namespace evring::bench {
namespace {

// A stream queues about 1,000 operations before a call blocks, and a call may enqueue several.
constexpr std::uint64_t kBatch = 100;

void record(Pair& pair) {
  const Gpu gpu(pair.memory());
  const auto turn = [&](auto& link, Block& block) {
    if (pair.leads()) {
      block.time_mean([&](std::uint64_t n) { link.record(n); });
      gpu.synchronize();
    }
  };
  compete_on_gpu(pair, gpu, {.rounds = 1000, .steps = kBatch}, turn);
}

void record_sustained(Pair& pair) {
  const Gpu gpu(pair.memory());
  const auto turn = [&](auto& link, Block& block) {
    if (pair.leads()) {
      block.add_mean(time_of([&] {
        block.each([&](std::uint64_t n) { link.record(n); });
        gpu.synchronize();
      }));
    }
  };
  compete_on_gpu(pair, gpu, {.rounds = 40, .steps = 5000}, turn);
}

// The follower makes a record and lets it complete.
void complete_a_record(Pair& pair, const Gpu& gpu, auto& link, const Block& block) {
  if (!pair.leads()) {
    link.record(block.round());
    gpu.synchronize();
  }
  pair.meet();
}

void query(Pair& pair) {
  const Gpu gpu(pair.memory());
  EvringLink evring(pair, gpu.stream());
  CudaLink cuda(pair, gpu);
  const auto turn = [&](auto& link, Block& block) {
    complete_a_record(pair, gpu, link, block);
    if (pair.leads()) {
      block.time_mean([&](std::uint64_t) { require(link.query(), "the record is pending"); });
    }
  };
  pair.compete({.rounds = 200, .steps = 10000}, turn, evring, cuda);
}

void wait_completed(Pair& pair) {
  const Gpu gpu(pair.memory());
  const auto turn = [&](auto& link, Block& block) {
    complete_a_record(pair, gpu, link, block);
    if (pair.leads()) {
      block.time_mean([&](std::uint64_t) { link.wait(block.round()); });
      gpu.synchronize();
    }
  };
  compete_on_gpu(pair, gpu, {.rounds = 300, .steps = kBatch}, turn);
}

// The follower's record stays pending behind a gate, which the leader opens once it has timed.
void wait_pending(Pair& pair) {
  const Gpu gpu(pair.memory());
  const Lane gate = pair.lane();
  std::uint64_t turns = 0;
  const auto turn = [&](auto& link, Block& block) {
    ++turns;
    if (!pair.leads()) {
      gpu.wait(gate.theirs, turns);
      link.record(block.round());
    }
    pair.meet();
    if (pair.leads()) {
      block.time_mean([&](std::uint64_t) { link.wait(block.round()); });
      require(!gpu.idle(), "the stream did not wait for the pending record");
      gate.mine.set(turns);
    }
    gpu.synchronize();
  };
  compete_on_gpu(pair, gpu, {.rounds = 300, .steps = kBatch}, turn);
}

struct EvringEvents {
  static constexpr std::string_view kName = EvringLink::kName;
  using Event = evring::Event;
};

struct CudaEvents {
  static constexpr std::string_view kName = CudaLink::kName;
  using Event = CudaEvent;
};

// The sum of both processes' time in their calls. Carrying the handles across is not counted.
void lifecycle(Pair& pair) {
  const Gpu gpu(pair.memory());
  const auto turn = [&]<class Kind>(Kind, Block& block) {
    std::vector<typename Kind::Event> events;
    events.reserve(kBatch);
    std::array<decltype(events[0].ipc_handle()), kBatch> handles{};
    const auto export_all = [&] {
      for (auto& handle : handles) {
        handle = events.emplace_back().ipc_handle();
      }
    };
    const auto open_all = [&] {
      for (const auto& handle : handles) {
        events.push_back(Kind::Event::from_ipc_handle(handle));
      }
    };
    const auto close_all = [&] { events.clear(); };

    if (pair.leads()) {
      const Clock::duration exporting = time_of(export_all);
      pair.trade(handles);
      const Clock::duration importer = pair.trade(Clock::duration{});
      block.add_mean(exporting + importer + time_of(close_all));
    } else {
      handles = pair.trade(handles);
      const Clock::duration opening = time_of(open_all);
      pair.trade(opening + time_of(close_all));
    }
  };
  pair.compete({.rounds = 500, .steps = kBatch}, turn, EvringEvents{}, CudaEvents{});
}

}  // namespace

std::vector<Row> gpu_call_rows() {
  return {
      {"gpu/record",
       "a record call, mean of 100 on a stream that was idle",
       Pair::of(record),
       {within(1.25, CudaLink::kName), within(1.1, BareStreamLink::kName)}},
      {"gpu/record-sustained",
       "a record, mean of 5,000 on one stream, until the last completes",
       Pair::of(record_sustained),
       {faster(1.25, CudaLink::kName)}},
      {"gpu/query",
       "a query of another process's completed record, mean of 10,000",
       Pair::of(query),
       {faster(10, CudaLink::kName)}},
      {"gpu/wait-completed",
       "a stream wait call for another process's completed record, mean of 100",
       Pair::of(wait_completed),
       {faster(15, CudaLink::kName)}},
      {"gpu/wait-pending",
       "a stream wait call for another process's pending record, mean of 100",
       Pair::of(wait_pending),
       {within(1.1, BareStreamLink::kName)}},
      {"gpu/lifecycle",
       "create, export, open in another process and both closes, mean of 100",
       Pair::of(lifecycle),
       {faster(5, CudaLink::kName)}},
  };
}

}  // namespace evring::bench
