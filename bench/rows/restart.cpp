// From the SIGKILL of a full daemon until its successor, started at once, serves a newcomer.
#include <chrono>
#include <cstddef>
#include <evring/evring.hpp>
#include <future>
#include <string>
#include <utility>
#include <vector>

#include "bench/harness/row.hpp"
#include "bench/harness/worker.hpp"

namespace evring::bench {
namespace {

constexpr const char* kNewest = "newest";

std::vector<Event> create_named(const std::string& prefix, std::size_t count) {
  std::vector<Event> events;
  while (events.size() < count) {
    events.emplace_back(EventOptions{.name = prefix + std::to_string(events.size())});
  }
  return events;
}

// Each name is a call to the daemon, so several threads make them. One more event comes last and
// is the only one recorded, so that a newcomer can tell that it has found that very one.
void hold_events(Channel& parent, std::size_t count) {
  constexpr std::size_t kThreads = 10;
  std::vector<std::shared_future<std::vector<Event>>> shares;
  while (shares.size() < kThreads) {
    shares.emplace_back(std::async(std::launch::async, create_named,
                                   std::to_string(shares.size()) + "-", count / kThreads));
  }
  for (const auto& share : shares) {
    share.get();
  }
  Event newest({.name = kNewest});
  newest.record(kHost);
  parent.notify();
  parent.await();
}

void open_when_told(Channel& parent) {
  parent.await();
  const Event event = Event::open(kNewest);
  const Clock::time_point opened = Clock::now();
  require(event.fence().sequence() == 1, "the name leads to another event after the restart");
  parent.send(opened);
}

std::vector<Summary> restart(const Trial& trial) {
  const std::size_t events = trial.quick ? 500 : 100'000;
  const std::size_t restarts = trial.quick ? 2 : 10;
  Worker holder([&](Channel& parent) { hold_events(parent, events); });
  holder.await(4 * kHangGuard);

  std::vector<double> samples_us;
  while (samples_us.size() < restarts) {
    Worker newcomer(open_when_told);
    const Clock::time_point killed = Clock::now();
    trial.daemon.restart();
    newcomer.notify();
    samples_us.push_back(microseconds(newcomer.receive<Clock::time_point>() - killed));
  }
  return {summarize(kEvring, std::move(samples_us))};
}

}  // namespace

std::vector<Row> restart_rows() {
  return {
      {"host/restart",
       "from the SIGKILL of a daemon with 100,000 named events, held by a live client, until a new "
       "process has opened one",
       restart,
       {p99_within(std::chrono::seconds(1))}},
  };
}

}  // namespace evring::bench
