// The cost of one item at a usual size, and at ten times that.
#include <poll.h>

#include <atomic>
#include <cstddef>
#include <ctime>
#include <evring/evring.hpp>
#include <list>
#include <string>
#include <thread>
#include <vector>

#include "bench/harness/job.hpp"
#include "bench/harness/samples.hpp"
#include "bench/harness/worker.hpp"
#include "tests/support/rpc.hpp"

namespace evring::bench {
namespace {

using Sampler = std::function<double(const Trial&, std::size_t size)>;

// The usual size comes first, since the other leaves a peak behind.
Measure at_two_sizes(std::size_t usual, const Sampler& sample) {
  return [=](const Trial& trial) {
    for (const auto& [contestant, size] :
         {std::pair(std::string_view("evring, a tenth"), usual), std::pair(kEvring, 10 * usual)}) {
      std::vector<double> samples_us(trial.quick ? 1 : 5);
      for (double& each : samples_us) {
        each = sample(trial, trial.quick ? size / 10 : size);
      }
      publish({.contestant = contestant, .samples = std::move(samples_us)});
    }
  };
}

// `total` returns the time for all items.
Sampler in_worker(Clock::duration (*total)(std::size_t)) {
  return [total](const Trial&, std::size_t size) {
    Worker worker([&](Channel& parent) { parent.send(total(size)); });
    return microseconds(worker.receive<Clock::duration>()) / static_cast<double>(size);
  };
}

// All are added first. Then they finish one at a time, each after the last one has been taken.
Clock::duration awaits(std::size_t count) {
  std::vector<Event> events(count);
  Poller poller;
  return time_of([&] {
    for (std::size_t tag = 0; tag < count; ++tag) {
      poller.add(events[tag].fence(1), tag);
    }
    for (Event& event : events) {
      event.record(kHost);
      pollfd readable{poller.fd(), POLLIN, 0};
      poll(&readable, 1, -1);
      require(poller.take(2).size() == 1, "not just one await has ended");
    }
  });
}

Clock::duration callbacks(std::size_t count) {
  std::vector<Event> events(count);
  static std::atomic<std::size_t> called = 0;
  return time_of([&] {
    for (const Event& event : events) {
      event.fence(1).on_done([](const auto&) {
        ++called;
        called.notify_one();
      });
    }
    for (std::size_t i = 0; i < count; ++i) {
      events[i].record(kHost);
      called.wait(i);
    }
  });
}

// Of a group of four, among so many other events.
double group_break(const Trial& /*trial*/, std::size_t others) {
  constexpr int kBreaks = 200;
  Worker worker([others](Channel& parent) {
    const std::vector<Event> bystanders(others);
    parent.send(time_of([] {
      for (int i = 0; i < kBreaks; ++i) {
        std::vector<Event> members;
        while (members.size() < 4) {
          members.emplace_back(EventOptions{.group = std::to_string(i)});
        }
        members.front().abort("on purpose");
        try {
          members.back().fence(1).synchronize();
          require(false, "a member of a broken group has completed");
        } catch (const Aborted&) {
          continue;
        }
      }
    }));
  });
  return microseconds(worker.receive<Clock::duration>()) / kBreaks;
}

// The daemon's CPU time, in a domain that has had 800 events for each of these clients.
double client_exit(const Trial& trial, std::size_t count) {
  const auto await_clients = [&](std::size_t clients) {
    while (test::domain_status(trial.daemon).clients() != clients) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  };
  Worker([count](Channel& parent) {
    const std::vector<Event> peak(800 * count);
    parent.notify();
  }).await();
  std::list<Worker> clients;
  while (clients.size() < count) {
    clients
        .emplace_back([](Channel& parent) {
          const Event event;
          parent.notify();
          parent.await();
        })
        .await();
  }
  await_clients(count);
  clockid_t daemon{};
  require(clock_getcpuclockid(trial.daemon.pid(), &daemon) == 0, "the daemon has no CPU clock");
  const Clock::duration before = cpu_time(daemon);
  clients.clear();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Asking would cost the daemon more.
  const Clock::duration used = cpu_time(daemon) - before;
  require(test::domain_status(trial.daemon).clients() == 0, "the daemon has not reaped them all");
  return microseconds(used) / static_cast<double>(count);
}

// Each sleeps on a name of its own, and they appear one at a time.
Clock::duration sleepers(std::size_t count) {
  attach();
  std::vector<std::jthread> threads;
  while (threads.size() < count) {
    threads.emplace_back(
        [name = std::to_string(threads.size())] { Event::open(name, kHangGuard); });
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  return time_of([&] {
    for (std::size_t i = 0; i < count; ++i) {
      const Event event({.name = std::to_string(i)});
      threads[i].join();
    }
  });
}

}  // namespace

std::vector<Job> growth_jobs() {
  return {
      {"growth/awaits", at_two_sizes(2500, in_worker(awaits))},
      {"growth/callbacks", at_two_sizes(2500, in_worker(callbacks))},
      {"growth/exits", at_two_sizes(30, client_exit)},
      {"growth/groups", at_two_sizes(25'000, group_break)},
      {"growth/sleepers", at_two_sizes(30, in_worker(sleepers))},
  };
}

}  // namespace evring::bench
