// The daemon dies at each step of breaking events and of reclaiming what a dead client had.
#include <fcntl.h>

#include <algorithm>
#include <list>

#include "daemon/runtime/domain.hpp"
#include "shm/waiter.hpp"
#include "tests/integration/failure/steps.hpp"

namespace evring::test {
namespace {

// What evringd does for a domain, in the calling thread, on an arena that another daemon has left.
class Successor : private daemon::ArenaStore {
 public:
  explicit Successor(const shm::Arena& arena) {
    domain_.adopt(base::UniqueFd(fcntl(arena.fd(), F_DUPFD_CLOEXEC, 0)));
  }

  daemon::Domain* operator->() { return &domain_; }

 private:
  void remember(const std::string& /*domain*/, const shm::Arena& /*arena*/) override {}
  void forget(const std::string& /*domain*/, const shm::ArenaId& /*id*/) override {}

  daemon::MemoryBudget memory_{std::uint64_t{1} << 30};
  daemon::Domain domain_{{.domain = "test", .limits = {}, .memory = memory_, .store = *this}};
};

// Lets every trial start from the same bytes.
class Snapshot {
 public:
  explicit Snapshot(const shm::Arena& arena)
      : fd_(arena.fd()), bytes_(read_file(base::concat("/proc/self/fd/", fd_))) {}

  void restore() const { ASSERT_EQ(pwrite(fd_, bytes_.data(), bytes_.size(), 0), bytes_.size()); }

 private:
  int fd_;
  std::string bytes_;
};

bool would_release_every_stream(const shm::Ring& ring) {
  return std::ranges::all_of(ring.signals, [&](const shm::Word64& signal) {
    return signal >= shm::position_in(ring.write) + shm::kMaxAhead;
  });
}

STEPS_TEST(OfTheDaemonsBreakAndReclaim) {
  daemon::start_logging(daemon::Severity::kError);
  Stage stage;
  Event owed({.name = "owed", .group = "job"});
  Event member({.group = "job"});
  Event produced;
  Event bystander({.name = "bystander"});
  Peer victim([&](Channel& parent) {
    for (Event* event : {&owed, &member, &produced, &bystander}) {
      event->record(kHost);
    }
    const Promise promise = owed.begin();
    produced.declare_producer();
    const Event own({.name = "own"});
    stand_by(parent);
  });
  settle(stage.daemon());
  stage.daemon().suspend();
  victim.kill();
  const Snapshot snapshot(stage.arena());
  const auto ring = [&](const Event& event) { return ring_of(stage.arena(), event.ipc_handle()); };
  const std::array doomed = {&owed, &member, &produced};

  Steps steps(200);
  steps.run([&] {
    snapshot.restore();
    std::list<Sleeper> sleepers;
    for (const Event* event : doomed) {
      sleepers.emplace_back(event->fence(2));
    }
    std::optional<Successor> dying;
    steps.kill_in([&] { (*dying)->tick(); }, [&] { dying.emplace(stage.arena()); });
    const auto [least, most] = std::minmax({ring(owed)->phase.load(), ring(member)->phase.load()});
    EXPECT_LE(most - least, 1) << "one of a group is released before the other is marked";

    Successor next(stage.arena());
    next->tick();
    for (Sleeper& sleeper : sleepers) {
      EXPECT_EQ(sleeper.verdict(), lost(victim.pid()));
    }
    for (const Event* event : doomed) {
      EXPECT_TRUE(event->fence(1).query());
      EXPECT_EQ(verdict_of(event->fence(2)), lost(victim.pid()));
      EXPECT_TRUE(would_release_every_stream(*ring(*event)));
    }
    EXPECT_EQ(bystander.info().broken, EVRING_OK);
    EXPECT_EQ(next->status().names, 1);
    EXPECT_EQ(census_of(stage.arena()), (Census{.clients = 1, .rings = 4}));
    return "";
  });
}

STEPS_TEST(OfATickThatIsOvertakenByAProducersCloseAndExit) {
  daemon::start_logging(daemon::Severity::kError);
  Stage stage;
  Event event;
  Peer producer([&](Channel& parent) {
    event.declare_producer();
    parent.notify();
    parent.await();
    event.close();
  });
  settle(stage.daemon());
  stage.daemon().suspend();
  Child successor([&] {
    Successor domain(stage.arena());
    domain->tick();
    // Clearing this is the next tick's first step: after the doorbell, and before the deaths.
    shm::announce_break_at(stage.arena().header(), base::Clock::now());
    EXPECT_TRUE(run_tripwired(1, SIGSTOP, [&] { domain->tick(); }));
    domain->attach(std::nullopt, {});  // A newcomer gets the producer's slot.
    domain->tick();
  });
  await_stop(successor);
  producer.notify();
  producer.join();
  successor.resume();
  successor.join();
  EXPECT_EQ(verdict_of(event.fence(1)), closed(producer.pid()));
}

}  // namespace
}  // namespace evring::test
