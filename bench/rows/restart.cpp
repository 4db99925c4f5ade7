// From the SIGKILL of a full daemon until its successor, started at once, serves a newcomer.
#include <chrono>
#include <cstddef>
#include <evring/evring.hpp>
#include <string>
#include <utility>
#include <vector>

#include "bench/harness/row.hpp"
#include "bench/harness/worker.hpp"

namespace evring::bench {
namespace {

std::string name_of(std::size_t index) { return "event-" + std::to_string(index); }

// Only the last event is recorded, so that a newcomer can tell it has found that very one.
void hold_events(Channel& parent, std::size_t count) {
  std::vector<Event> events;
  events.reserve(count);
  while (events.size() < count) {
    events.emplace_back(EventOptions{.name = name_of(events.size())});
  }
  events.back().record(kHost);
  parent.notify();
  parent.await();
}

void open_when_told(Channel& parent, const std::string& name) {
  parent.await();
  const Event event = Event::open(name);
  const Clock::time_point opened = Clock::now();
  require(event.fence().sequence() == 1, "the name leads to another event after the restart");
  parent.send(opened);
}

std::vector<Summary> restart(const Trial& trial) {
  const std::size_t events = trial.quick ? 500 : 100'000;
  const std::size_t restarts = trial.quick ? 2 : 10;
  Worker holder([&](Channel& parent) { hold_events(parent, events); });
  holder.await(4 * kHangGuard);  // Each name is a call to the daemon.

  std::vector<double> samples_us;
  while (samples_us.size() < restarts) {
    Worker newcomer([&](Channel& parent) { open_when_told(parent, name_of(events - 1)); });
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
