// A million live events beside a thousand. Each population has its own daemon, a process that holds
// the events and one that opens them.
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <evring/evring.hpp>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "bench/harness/job.hpp"
#include "bench/harness/team.hpp"
#include "tests/support/footprint.hpp"
#include "tests/support/posix.hpp"

#ifdef EVRING_HAVE_CUDA
#include "bench/harness/gpu.hpp"
#endif

namespace evring::bench {
namespace {

constexpr const char* kRaisedQuota = "[limits]\nevents_per_domain = 2000000\n";
constexpr std::size_t kMany = 1'000'000;
constexpr std::size_t kInUse = 1000;

// The holders' places in the team. Each one's partner is its opener.
constexpr std::size_t kHolderOfMany = 0;
constexpr std::size_t kHolderOfFew = 2;

// Which thousand events a contestant uses: the same ones in every block, unless kAny.
enum class Choice : std::uint8_t { kScattered, kAdjacent, kAny };

// A contestant.
struct Use {
  std::string_view name;
  std::size_t holder;
  Choice choice;
};

std::int64_t arena_bytes(pid_t daemon) {
  struct stat arena{};
  test::checked(stat(test::arena_path(daemon).c_str(), &arena), "stat");
  return arena.st_blocks * 512;
}

class Population {
 public:
  // Openers hold nothing.
  Population(Team& team, const Trial& trial) : team_(team) {
    const std::size_t many = trial.quick ? 2 * kInUse : kMany;
    const std::size_t count = team.index() == kHolderOfMany ? many : kInUse;
    attach();
    if (team.index() != kHolderOfMany && team.index() != kHolderOfFew) {
      return;
    }
    events_.reserve(count);
    while (events_.size() < count) {
      events_.emplace_back().record(kHost);
    }
  }

  // All of the arena's pages, and all of the heaps of this process and of the daemon.
  [[nodiscard]] double bytes_each(pid_t daemon) const {
    const std::int64_t heaps_kib =
        test::memory_kib(getpid(), "RssAnon") + test::memory_kib(daemon, "RssAnon");
    return static_cast<double>(arena_bytes(daemon) + 1024 * heaps_kib) /
           static_cast<double>(events_.size());
  }

  // Times `operation(event)` in the holders.
  void compete(std::string_view part, auto operation) {
    alternate(part, [&](const Use& use, Block& block) {
      if (team_.index() == use.holder) {
        time_pass(use, block, choose(use), [&](Event* event) { operation(*event); });
      }
    });
  }

  void compete_at_opening() {
    using Handles = std::array<Handle, kInUse>;
    Handles& handles = team_.slots<Handles>().front();
    alternate("open", [&](const Use& use, Block& block) {
      if (team_.index() == use.holder) {
        std::ranges::transform(choose(use), handles.begin(), &Event::ipc_handle);
      }
      team_.meet();
      if (team_.source() == use.holder) {
        time_pass(use, block, handles,
                  [](const Handle& handle) { Event::from_ipc_handle(handle); });
      }
    });
  }

 private:
  // One from each of the last thousand stretches, in no order.
  std::vector<Event*> choose(const Use& use) {
    const std::size_t stretch = use.choice == Choice::kAdjacent ? 1 : events_.size() / kInUse;
    std::mt19937 random(use.choice == Choice::kAny ? ++draws_ : 0);
    std::vector<Event*> chosen;
    for (std::size_t end = events_.size(); chosen.size() < kInUse; end -= stretch) {
      chosen.push_back(&events_[end - 1 - random() % stretch]);
    }
    std::ranges::shuffle(chosen, random);
    return chosen;
  }

  void time_pass(const Use& use, Block& block, const auto& items, auto operation) {
    const auto pass = [&] { std::ranges::for_each(items, operation); };
    if (use.choice != Choice::kAny) {
      pass();  // The other contestants have emptied the caches.
      flush();
    }
    taken_ = block.time(pass);
    flush();
  }

  void alternate(std::string_view part, const std::function<void(const Use&, Block&)>& measure) {
    const auto turn = [&](const Use& use, Block& block) {
      measure(use, block);
      team_.meet();
      block.add(taken_, kInUse);
    };
    team_.compete(part, {.blocks = 40, .steps = 1}, turn,
                  Use{kEvring, kHolderOfMany, Choice::kScattered},
                  Use{"evring, 1,000 live", kHolderOfFew, Choice::kAdjacent},
                  Use{"evring, adjacent events", kHolderOfMany, Choice::kAdjacent},
                  Use{"evring, any of the million", kHolderOfMany, Choice::kAny});
  }

  Team& team_;
  Clock::duration& taken_ = team_.slots<Clock::duration>().front();
  unsigned draws_ = 0;
  std::vector<Event> events_;
};

Measure with_populations(void (*measure)(Team&, Population&, pid_t daemon)) {
  return [measure](const Trial& trial) {
    const test::Daemon daemon_of_few;
    const pid_t daemon_of_many = trial.daemon.pid();
    const auto member = [&](Team& team) {
      (team.index() < kHolderOfFew ? trial.daemon : daemon_of_few).select();
      Population population(team, trial);
      measure(team, population, daemon_of_many);
    };
    // One member works at a time, so both populations can have the very same CPUs.
    Team::run(trial, member, {.size = 4, .pinned = true});
  };
}

auto record_on(Stream stream) {
  return [stream](Event& event) {
    require(event.record(stream).sequence() > 1, "an event has lost its first record");
  };
}

void host_operations(Team& team, Population& population, pid_t daemon) {
  if (team.index() == kHolderOfMany) {
    publish({.part = "bytes", .samples = {population.bytes_each(daemon)}});
  }
  Handle exported;
  population.compete("query", [](Event& event) { require(event.query(), "a record is pending"); });
  population.compete("wait", [](Event& event) { event.synchronize(); });
  population.compete("record", record_on(kHost));
  population.compete("export", [&](Event& event) { exported = event.ipc_handle(); });
  population.compete_at_opening();
  population.compete("create", [](Event& event) { event = Event(); });
}

#ifdef EVRING_HAVE_CUDA
void stream_operations(Team& team, Population& population, pid_t /*daemon*/) {
  const bool holds = team.index() == kHolderOfMany || team.index() == kHolderOfFew;
  const Stream stream = holds ? Stream(Gpu(team.memory()).stream()) : kHost;
  population.compete("record", record_on(stream));
  population.compete("wait", [&](Event& event) { event.wait(stream); });
}
#endif

}  // namespace

std::vector<Job> million_jobs() {
  return {
      {"scale/million", with_populations(host_operations), kRaisedQuota},
#ifdef EVRING_HAVE_CUDA
      {"gpu/million", with_populations(stream_operations), kRaisedQuota},
#endif
  };
}

}  // namespace evring::bench
