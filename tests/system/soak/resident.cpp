#include "tests/system/soak/resident.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <evring/evring.hpp>
#include <latch>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include "tests/support/child.hpp"
#include "tests/support/cuda_context.hpp"
#include "tests/support/cuda_driver.hpp"

namespace evring::soak {
namespace {

constexpr std::uint32_t kBurstEvents = 20'000;

void require(bool holds, const char* otherwise) {
  if (!holds) {
    throw std::runtime_error(otherwise);
  }
}

template <class Error>
void require_failure(const Fence& fence) {
  try {
    fence.synchronize(test::kPatience);
  } catch (const Error&) {
    return;
  }
  throw std::runtime_error("a record that should have failed has completed");
}

struct SimulatedGpu {
  const bool is_loaded = test::cuda::load(test::cuda::Flavor::kSimulated);
  test::Shared<test::Board> board;
  test::cuda::Context context{board};
  test::cuda::Stream stream{context};
};

class Resident {
 public:
  explicit Resident(std::uint64_t seed) : random_(seed) {}

  void play_round() {
    constexpr std::array kActivities = {&Resident::record_on_host, &Resident::record_on_stream,
                                        &Resident::call_back, &Resident::await, &Resident::name};
    const std::size_t abort_at = below(kEventsPerRound);
    for (std::size_t made = 0; made < kEventsPerRound;) {
      std::vector<Event> events(1 + below(std::min<std::size_t>(200, kEventsPerRound - made)));
      (this->*kActivities.at(below(kActivities.size())))(events);
      if (made <= abort_at && abort_at < made + events.size()) {
        abort_with_records_pending();
      }
      made += events.size();
    }
    // The first round has one, so that the memory which bursts take is there from the start.
    if (rounds_++ == 0 || below(100) == 0) {
      std::vector<Event> burst(kBurstEvents);
      record_on_host(burst);
    }
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }

  void record_on_host(std::vector<Event>& events) {
    std::ranges::shuffle(events, random_);
    for (Event& event : events) {
      require(event.record(kHost).query(), "a host record is pending");
    }
  }

  void record_on_stream(std::vector<Event>& events) {
    for (Event& event : events) {
      gpu_.stream.record(event);
    }
    events.back().synchronize(test::kPatience);
    require(events.front().query(), "a stream's records are out of order");
  }

  void call_back(std::vector<Event>& events) {
    const auto called = std::make_shared<std::latch>(std::ssize(events));
    for (const Event& event : events) {
      event.fence(1).on_done([called](const auto&) { called->count_down(); });
    }
    record_on_host(events);
    called->wait();
  }

  // Some are given up before their record.
  void await(std::vector<Event>& events) {
    std::size_t left = events.size();
    for (std::uint64_t tag = 0; tag < events.size(); ++tag) {
      poller_.add(events[tag].fence(1), tag);
      if (below(4) == 0) {
        poller_.remove(tag);
        --left;
      }
    }
    record_on_host(events);
    for (pollfd readable{poller_.fd(), POLLIN, 0}; left != 0; left -= poller_.take().size()) {
      poll(&readable, 1, -1);
    }
  }

  void name(std::vector<Event>& events) {
    const std::string name = "request/" + std::to_string(random_());
    events.front() = Event({.name = name, .group = name});
    record_on_host(events);
    require(Event::open(name).fence().sequence() == 1, "a name leads to another event");
  }

  void abort_with_records_pending() {
    gpu_.board->gate.close();
    gpu_.stream.hold(gpu_.board->gate);
    for (std::uint32_t i = 0; i < kAbortsPerRound; ++i) {
      Event event;
      const Fence pending = gpu_.stream.record(event);
      event.abort("the request was cancelled");
      require_failure<Aborted>(pending);
    }
    gpu_.board->gate.open();
    gpu_.stream.synchronize();
  }

  std::mt19937_64 random_;
  std::uint64_t rounds_ = 0;
  SimulatedGpu gpu_;
  Poller poller_;
};

}  // namespace

void run_resident(const test::Channel& supervisor, std::uint64_t seed) {
  for (Resident resident(seed);;) {
    supervisor.await();
    resident.play_round();
    supervisor.notify();
    const Fence doomed = Event::from_ipc_handle(supervisor.receive<Handle>()).fence();
    supervisor.notify();
    require_failure<ProducerLost>(doomed);
    supervisor.send(std::chrono::steady_clock::now());
  }
}

void run_victim(const test::Channel& supervisor, bool is_on_gpu) {
  Event event;
  const auto await_death = [&] {
    supervisor.send(event.ipc_handle());
    test::sleep_until_killed();
  };
  if (is_on_gpu) {
    SimulatedGpu gpu;
    gpu.stream.hold(gpu.board->gate);
    gpu.stream.record(event);
    await_death();
  }
  const Promise promise = event.begin();
  await_death();
  std::abort();
}

}  // namespace evring::soak
