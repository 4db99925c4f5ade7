// What the library leaves in the arena for `evring why` and `evring trace`.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <set>
#include <thread>

#include "shm/journal.hpp"
#include "shm/tenancy.hpp"
#include "shm/waiter.hpp"
#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/support/footprint.hpp"

namespace evring::test {
namespace {

using shm::JournalStep;
using Sequences = std::multiset<std::uint64_t>;

shm::Arena own_arena() {
  return shm::Arena(base::UniqueFd(open(arena_path(getpid()).c_str(), O_RDWR | O_CLOEXEC)));
}

// As the daemon would find them.
std::vector<shm::WaitEntry> waits_in(const shm::Arena& arena, std::uint32_t kind) {
  std::vector<shm::WaitEntry> waits;
  for (std::uint32_t i = 0; i < arena.blocks_used(shm::Resource::kWaiters) * shm::kBlockSize; ++i) {
    const auto wait = shm::read_wait(arena.waiter(i));
    if (wait && wait->kind == kind && shm::base_of(arena.ring(wait->ring)) == wait->base) {
      waits.push_back(*wait);
    }
  }
  return waits;
}

// The sequences that are waited for.
Sequences shown(const shm::Arena& arena, std::uint32_t kind) {
  Sequences sequences;
  for (const shm::WaitEntry& wait : waits_in(arena, kind)) {
    sequences.insert(wait.position - wait.base);
  }
  return sequences;
}

bool comes_to_show(const shm::Arena& arena, std::uint32_t kind, const Sequences& sequences) {
  return eventually([&] { return shown(arena, kind) == sequences; }, kPatience);
}

std::vector<std::pair<JournalStep, std::uint64_t>> steps_in(shm::JournalReader& reader) {
  std::vector<shm::JournalEntry> entries;
  EXPECT_EQ(reader.read(entries, 100), 0);
  std::vector<std::pair<JournalStep, std::uint64_t>> steps;
  for (const shm::JournalEntry& entry : entries) {
    EXPECT_EQ(entry.pid, getpid());
    steps.emplace_back(entry.step, entry.position - entry.base);
  }
  return steps;
}

using HostVisibility = WithDaemon;

TEST_F(HostVisibility, EveryKindOfHostWaitIsShownUntilItEnds) {
  in_child([] {
    Event event;
    const Event spinning =
        Event::from_ipc_handle(event.ipc_handle(), {.wait_policy = WaitPolicy::kSpin});
    const shm::Arena arena = own_arena();
    const std::jthread sleeper([&] { event.fence(1).synchronize(kPatience); });
    const std::jthread spinner([&] { spinning.fence(2).synchronize(kPatience); });
    const std::jthread many(
        [&] { wait_all(std::array{event.fence(3), event.fence(4)}, kPatience); });
    event.fence(5).on_done([](const std::exception_ptr&) {});
    for (Sequences left = {1, 2, 3, 4, 5}; !left.empty(); left.erase(left.begin())) {
      EXPECT_TRUE(comes_to_show(arena, shm::kHostWaiter, left));
      event.record(kHost);
    }
    EXPECT_TRUE(comes_to_show(arena, shm::kHostWaiter, {}));
  });
}

TEST_F(HostVisibility, AThousandCallbacksDoNotHideABlockedThread) {
  in_child([] {
    Event event;
    const shm::Arena arena = own_arena();
    for (int i = 0; i < 1000; ++i) {
      event.fence(2).on_done([](const std::exception_ptr&) {});
    }
    EXPECT_TRUE(eventually([&] { return shown(arena, shm::kHostWaiter).size() >= 96; }));
    const std::jthread sleeper([&] { event.fence(1).synchronize(kPatience); });
    EXPECT_TRUE(eventually([&] { return shown(arena, shm::kHostWaiter).contains(1); }, kPatience));
    event.record(kHost);
  });
}

TEST_F(HostVisibility, AWaitForManyHidesNoThreadAndCountsWhatItCannotShow) {
  in_child([] {
    Event event;
    const shm::Arena arena = own_arena();
    const auto unshown = [&] { return arena.client(0).unshown_waits.load(); };
    std::vector<Fence> fences;
    std::generate_n(std::back_inserter(fences), 200, [&] { return event.fence(2); });
    std::jthread many([&] { wait_all(fences, kPatience); });
    EXPECT_TRUE(eventually([&] { return unshown() == 200 - 96; }, kPatience));
    const std::jthread sleeper([&] { event.fence(1).synchronize(kPatience); });
    EXPECT_TRUE(eventually([&] { return shown(arena, shm::kHostWaiter).contains(1); }, kPatience));
    event.record(kHost);
    event.record(kHost);
    many.join();
    EXPECT_EQ(unshown(), 0);
  });
}

TEST_F(HostVisibility, TheJournalHasEachStepWhileItIsOnAndNoneOtherwise) {
  in_child([] {
    Event event;
    const shm::Arena arena = own_arena();
    event.record(kHost).synchronize();
    EXPECT_EQ(arena.header().journal_next, 0);

    shm::JournalReader reader(arena);
    event.record(kHost).synchronize();
    Promise promise = event.begin();
    EXPECT_EQ(outcome(promise.fence(), kMoment), "pending");
    promise.complete();
    EXPECT_EQ(steps_in(reader), (decltype(steps_in(reader)){{JournalStep::kHostRecord, 2},
                                                            {JournalStep::kHostWaitEnded, 2},
                                                            {JournalStep::kPromiseBegun, 3},
                                                            {JournalStep::kHostWaitBegun, 3},
                                                            {JournalStep::kHostWaitEnded, 3},
                                                            {JournalStep::kPromiseKept, 3}}));
  });
}

using StreamVisibility = Conformance;

TEST_P(StreamVisibility, TheOldestStreamWaitsAreShownAndLaterOnesMoveUp) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    const shm::Arena arena = own_arena();
    Promise first = event.begin();
    Promise second = event.begin();
    const base::Instant start = base::Clock::now();
    for (int i = 0; i < 200; ++i) {
      stream.wait(first.fence());
    }
    stream.wait(second.fence());
    EXPECT_TRUE(
        eventually([&] { return shown(arena, shm::kStreamWaiter).contains(1); }, kPatience));
    first.complete();
    EXPECT_TRUE(comes_to_show(arena, shm::kStreamWaiter, {2}));
    const base::Instant since = waits_in(arena, shm::kStreamWaiter).at(0).since;
    EXPECT_TRUE(start <= since && since <= base::Clock::now());
    second.complete();
    stream.synchronize();
    EXPECT_TRUE(comes_to_show(arena, shm::kStreamWaiter, {}));
  });
}

TEST_P(StreamVisibility, ARecordThatWaitsForItsSlotIsShownAsAWait) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    Promise first = event.begin();
    for (std::uint64_t i = 0; i < kRingSlots; ++i) {
      stream.record(event);
    }
    EXPECT_TRUE(comes_to_show(own_arena(), shm::kStreamWaiter, {1}));
    first.complete();
    stream.synchronize();
  });
}

TEST_P(StreamVisibility, TheJournalHasStreamRecordsAndWaits) {
  in_child([&] {
    TestStream& stream = new_stream();
    Event event;
    const shm::Arena arena = own_arena();
    shm::JournalReader reader(arena);
    stream.record(event);
    stream.synchronize();
    stream.wait(event);
    EXPECT_EQ(steps_in(reader), (decltype(steps_in(reader)){{JournalStep::kStreamRecord, 1},
                                                            {JournalStep::kStreamWait, 1}}));
  });
}

EVRING_ON_GPU_BACKENDS(StreamVisibility);

}  // namespace
}  // namespace evring::test
