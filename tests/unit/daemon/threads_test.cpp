// A domain's thread and its death watches, against callers, clients and a shutdown on other
// threads. `scripts/test tsan` runs these under ThreadSanitizer.
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <future>
#include <latch>
#include <numeric>

#include "daemon/runtime/snapshot.hpp"
#include "shm/host_record.hpp"
#include "tests/support/wait.hpp"
#include "tests/unit/daemon/fake_client.hpp"

namespace evring::daemon {

namespace {

using base::Code;

template <class Result>
Result await(std::future<Result> result) {
  if (result.wait_for(test::kHangGuard) != std::future_status::ready) {
    throw std::runtime_error("the domain did not answer");
  }
  return result.get();
}

// Runs `work(Domain&)` on the domain's thread, and returns its result.
auto ask(DomainThread& thread, auto work) {
  using Task = std::packaged_task<std::invoke_result_t<decltype(work), Domain&>(Domain&)>;
  const auto task = std::make_shared<Task>(std::move(work));
  auto result = task->get_future();
  thread.post([task](Domain& domain) { (*task)(domain); });
  return await(std::move(result));
}

// Runs `work(index)` on `count` threads at once.
void in_parallel(int count, const std::function<void(int)>& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.push_back(std::async(std::launch::async, work, index));
  }
  for (std::future<void>& thread : threads) {
    thread.get();
  }
}

// A client with an event, on which it has left record 1 unfinished.
struct Recorder {
  explicit Recorder(Domain& domain) : client(domain), event(client.create()) {
    client.record(event, shm::Recorder::kHost);
  }

  // A thread takes over the client's robust futex and exits, so the kernel itself reports the
  // death.
  void die() const {
    shm::Word32& life = client.slot().life;
    robust_list_head list{{&list.list}, 0, reinterpret_cast<robust_list*>(&life)};
    std::thread([&] {
      life = FUTEX_WAITERS | gettid();
      base::checked(syscall(SYS_set_robust_list, &list, sizeof list), "set_robust_list");
    }).join();
  }

  FakeClient client;
  FakeEvent event;
};

std::unique_ptr<Recorder> add_recorder(DomainThread& thread) {
  return ask(thread, [](Domain& domain) { return std::make_unique<Recorder>(domain); });
}

// Starts a WaitEvent call for record 1. The result is how it ends.
std::future<Code> start_wait(DomainThread& thread, const FakeEvent& event) {
  static std::atomic<CallId> last_call = 0;
  const auto ending = std::make_shared<std::promise<Code>>();
  std::future<Code> result = ending->get_future();
  ask(thread, [&](Domain& domain) {
    domain.events().wait(++last_call, event.handle(), 1, base::Nanos::max(),
                         {[ending](const shm::Handle&) { ending->set_value(Code::kOk); },
                          [ending](const base::Error& error) { ending->set_value(error.code()); }});
  });
  return result;
}

class DomainThreads : public testing::Test, private ArenaStore {
  void remember(const std::string& /*domain*/, const shm::Arena& /*arena*/) override {}
  void forget(const std::string& /*domain*/, const shm::ArenaId& /*id*/) override {}

 protected:
  MemoryBudget memory_{256 << 20};
  // The domain's clock is a day ahead, so its periodic sweep never comes due. It acts only when it
  // is woken, and a lost wake-up fails the test.
  std::unique_ptr<DomainThread> thread_ = std::make_unique<DomainThread>(
      DomainEnvironment{.domain = "test",
                        .limits = {.events_per_domain = 16'384, .clients_per_domain = 256},
                        .memory = memory_,
                        .store = *this,
                        .now = [] { return base::Clock::now() + std::chrono::days(1); }});
};

TEST_F(DomainThreads, RunEachCallersJobsInOrderAndFinishThemAllBeforeStopping) {
  constexpr int kCallers = 4;
  std::vector<int> expected(200);
  std::iota(expected.begin(), expected.end(), 0);
  std::array<std::vector<int>, kCallers> done;
  std::uint64_t sequence = 0;
  ask(*thread_, [](Domain& domain) { domain.events().create("shared", {}); });

  in_parallel(kCallers, [&](int caller) {
    for (const int job : expected) {
      thread_->post([&, caller, job](Domain& domain) {
        sequence = domain.events().record("shared", sequence + 1);
        done.at(caller).push_back(job);
      });
    }
  });
  thread_.reset();

  EXPECT_EQ(sequence, kCallers * expected.size());
  EXPECT_EQ(std::ranges::count(done, expected), kCallers);
  EXPECT_EQ(memory_.used(), 0);
}

TEST_F(DomainThreads, AreWokenByAClientsRecord) {
  in_parallel(8, [&](int) {
    const auto recorder = add_recorder(*thread_);
    std::future<Code> wait = start_wait(*thread_, recorder->event);
    shm::complete_host_record(recorder->event.ring, recorder->event.base + 1, false);
    EXPECT_EQ(await(std::move(wait)), Code::kOk);
  });
}

TEST_F(DomainThreads, AreWokenByTheDeathOfAClientOfEachDeathWatch) {
  std::vector<std::unique_ptr<Recorder>> recorders;
  std::vector<std::future<Code>> waits;
  while (recorders.size() < DeathWatch::kClients + 4) {
    recorders.push_back(add_recorder(*thread_));
    waits.push_back(start_wait(*thread_, recorders.back()->event));
  }
  const auto kill = [&](std::size_t client) {
    EXPECT_FALSE(recorders[client]->event.is_broken());
    recorders[client]->die();
    EXPECT_EQ(await(std::move(waits[client])), Code::kProducerLost);
  };

  // One at a time first, so that no death is noticed thanks to another's wake-up.
  for (std::size_t client = DeathWatch::kClients - 4; client < recorders.size(); ++client) {
    kill(client);
  }
  in_parallel(16, kill);

  EXPECT_EQ(ask(*thread_, [](Domain& domain) { return domain.status().clients; }),
            recorders.size() - 8 - 16);
}

TEST_F(DomainThreads, StopWhileClientsDieAndCallsWait) {
  std::vector<std::unique_ptr<Recorder>> recorders;
  while (recorders.size() < 8) {
    recorders.push_back(add_recorder(*thread_));
    start_wait(*thread_, recorders.back()->event);
  }
  std::latch start(9);
  in_parallel(9, [&](std::size_t index) {
    start.arrive_and_wait();
    if (index < recorders.size()) {
      recorders[index]->die();
    } else {
      thread_.reset();
    }
  });
  EXPECT_EQ(memory_.used(), 0);
}

TEST(DomainRegistry, OpensAndClosesDomainsWhileSnapshotsAreTaken) {
  unsetenv("NOTIFY_SOCKET");
  const std::string state_file = base::concat(testing::TempDir(), "evring-state-", getpid());
  DomainRegistry registry({.events_per_domain = 256, .clients_per_domain = 4}, state_file, false);
  const auto bystander = add_recorder(*registry.open("bystander"));
  const std::uint64_t memory_before = registry.memory().used();

  std::jthread scraper([&](const std::stop_token& stop) {
    SnapshotTaker snapshots(registry);
    do {
      registry.end_recovery_if_due();
      const std::optional<DomainSnapshot> snapshot = snapshots.take().at("bystander");
      EXPECT_TRUE(!snapshot || snapshot->pending_records == 1);
    } while (!stop.stop_requested());
  });
  in_parallel(3, [&](int index) {
    for (int round = 0; round < 10; ++round) {
      const DomainPtr domain = registry.open(base::concat(index, "-", round));
      const auto recorder = add_recorder(*domain);
      EXPECT_EQ(registry.with_arena(recorder->client.arena().id()), domain);
      std::future<Code> wait = start_wait(*domain, recorder->event);
      recorder->die();
      EXPECT_EQ(await(std::move(wait)), Code::kProducerLost);
      registry.close(domain->environment().domain);
    }
  });
  scraper = {};

  EXPECT_EQ(registry.all().size(), 1);
  EXPECT_EQ(registry.memory().used(), memory_before);
  std::filesystem::remove(state_file);
}

}  // namespace

}  // namespace evring::daemon
