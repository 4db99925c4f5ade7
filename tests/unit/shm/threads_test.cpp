// Threads stand in for processes, so that ThreadSanitizer can see both sides. What the protocol is
// meant to order is kept in plain variables here: a missing order is then a reported race.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <barrier>
#include <latch>
#include <thread>
#include <vector>

#include "base/futex.hpp"
#include "shm/ring.hpp"
#include "shm/stamp.hpp"
#include "shm/waiter.hpp"
#include "tests/unit/shm/support.hpp"

namespace evring::shm {
namespace {

void in_threads(std::uint32_t count, const auto& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::uint32_t i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      work(i);
    });
  }
}

constexpr std::uint32_t kWatcher = 200;

// `flag` is kSleeping, or kWatched if kWatcher holds the ring. Nothing but a wake-up ends the sleep
// in time.
Outcome sleep_for_outcome(const RingRef& ring, std::uint64_t position, std::uint32_t flag) {
  const auto deadline = base::Deadline::after(std::chrono::seconds(60));
  const Word32& bell = ring.arena().inbox(kWatcher)->bell;
  Outcome outcome = Outcome::kPending;
  while (outcome == Outcome::kPending && !deadline.passed()) {
    const base::FutexValue word = flag == kSleeping
                                      ? base::FutexValue{&ring->wake, announce_sleep(*ring, flag)}
                                      : base::FutexValue{&bell, bell.load()};
    if (flag == kWatched) {
      announce_watch(*ring, kWatcher);
    }
    outcome = outcome_of(*ring, position);
    if (outcome == Outcome::kPending) {
      base::futex_wait(*word.word, word.expected, deadline.at());
    }
  }
  return outcome;
}

class Threads : public testing::Test {
 protected:
  RingRef ring(std::uint32_t index) const { return {arena_, index}; }

  // Makes a host record on a ring's first event, whose base is 1.
  void record(std::uint32_t index, std::uint32_t client, const auto& work) const {
    Claim claimed{};
    while ((claimed = claim(*ring(index), 1, arena_.ledger(client), Recorder::kHost)).result !=
           Claim::kClaimed) {
      std::this_thread::yield();
    }
    publish(*ring(index), claimed.position);
    EXPECT_GE(ring(index)->read.load(), claimed.position);
    work(claimed.position - 1);
    complete(*ring(index), claimed.position);
    notify(ring(index));
  }

  const Arena arena_ = Arena::create(kSmall);
};

TEST_F(Threads, WhoeverSeesARecordCompleteSeesItsWork) {
  constexpr std::uint64_t kRecords = 200'000;
  std::vector<std::uint64_t> payload(kRecords + 1);
  ASSERT_EQ(create_event(ring(0), 0), 1U);
  in_threads(2, [&](std::uint32_t me) {
    for (std::uint64_t k = 1; k <= kRecords; ++k) {
      if (me == 0) {
        record(0, me, [&](std::uint64_t sequence) { payload[sequence] = sequence; });
        continue;
      }
      while (outcome_of(*ring(0), 1 + k) != Outcome::kCompleted) {
        std::this_thread::yield();
      }
      ASSERT_EQ(payload[k], k);
    }
  });
}

TEST_F(Threads, RacingRecordersTakeEachPositionOnceAndEachSlotInTurn) {
  constexpr std::uint32_t kRecorders = 4;
  constexpr std::uint64_t kEach = 40'000;
  std::array<std::uint64_t, kSlots> turns{};
  ASSERT_EQ(create_event(ring(0), 0), 1U);
  in_threads(kRecorders, [&](std::uint32_t me) {
    for (std::uint64_t i = 0; i < kEach; ++i) {
      record(0, me, [&](std::uint64_t k) { EXPECT_EQ(turns[k % kSlots]++, (k - 1) / kSlots); });
    }
    // A swap that it lost has left no debt behind.
    EXPECT_FALSE(owes(*ring(0), 1, arena_.ledger(me)));
  });
  EXPECT_EQ(ring(0)->read.load(), 1 + kRecorders * kEach);
  EXPECT_EQ(count_unfinished(*ring(0), 1, last_claimed(*ring(0))), 0U);
}

// Each thread's turn comes from the one before it. All sleep on one ring, for different records.
TEST_F(Threads, NoSleeperOrWatcherMissesItsWakeUp) {
  constexpr std::uint32_t kThreads = 4;
  std::uint64_t baton = 0;
  ASSERT_EQ(create_event(ring(0), kWatcher), 1U);
  in_threads(kThreads, [&](std::uint32_t me) {
    for (std::uint64_t k = me; k < 4000; k += kThreads) {
      if (k > 0) {
        ASSERT_EQ(sleep_for_outcome(ring(0), 1 + k, me < 2 ? kSleeping : kWatched),
                  Outcome::kCompleted);
      }
      record(0, me, [&](std::uint64_t) { EXPECT_EQ(baton++, k); });
    }
  });
}

TEST_F(Threads, OfRivalCreatorsOneAtATimeHasTheRing) {
  constexpr int kEach = 30'000;
  std::uint64_t last_base = 0;
  in_threads(3, [&](std::uint32_t me) {
    const std::uint32_t client = me * 70;
    for (int made = 0; made < kEach;) {
      if (const auto base = create_event(ring(0), client)) {
        EXPECT_EQ(*base, ++last_base);
        ring(0).holders().remove(client);
        ++made;
      } else {
        std::this_thread::yield();
      }
    }
  });
  EXPECT_EQ(last_base, 3U * kEach);
}

TEST_F(Threads, AnOpenerKeepsItsEventOrLearnsThatItIsFinished) {
  constexpr std::uint32_t kEvents = 10'000;
  std::atomic<std::uint64_t> exported = 0;
  in_threads(3, [&](std::uint32_t me) {
    const std::uint32_t client = me * 70;
    for (std::uint64_t base = 0; (base = exported.load()) < kEvents;) {
      if (me == 0) {
        const auto pid = static_cast<std::uint32_t>(base + 1);
        if (const auto created = create_event(ring(0), client, {.creator_pid = pid})) {
          exported.store(*created);
          ring(0).holders().remove(client);
        } else {
          std::this_thread::yield();
        }
      } else if (base != 0 && open_event(ring(0), client, base)) {
        EXPECT_EQ(ring(0)->creator_pid.load(), base);
        EXPECT_EQ(base_of(*ring(0)), base);
        ring(0).holders().remove(client);
        if (base % 8 == me) {
          std::this_thread::yield();
        }
      } else if (base != 0) {
        EXPECT_EQ(code_of([&] { require_finished(ring(0), base); }), base::Code::kOk);
      }
    }
  });
}

TEST_F(Threads, AllAgreeOnTheOutcomeOfARecordThatRacesWithABreak) {
  constexpr std::uint64_t kRounds = 300;
  std::uint64_t base = 0;
  std::array<std::uint64_t, kSlots> payload{};
  std::array<std::array<Outcome, kSlots>, 2> seen{};

  const auto prepare = [&] {
    ring(0).holders().remove(kWatcher);
    base = create_event(ring(0), 0).value();
    ring(0).holders().add(kWatcher);
    for (std::uint32_t i = 0; i < kSlots; ++i) {
      publish(*ring(0), claim(*ring(0), base, arena_.ledger(0), Recorder::kHost).position);
    }
  };
  const auto finish_all = [&] {
    for (std::uint32_t i = 0; i < kSlots; ++i) {
      payload[i] = base;
      complete(*ring(0), base + 1 + i);
      notify(ring(0));
    }
  };
  const auto watch_all = [&](std::array<Outcome, kSlots>& outcomes) {
    for (std::uint32_t i = 0; i < kSlots; ++i) {
      outcomes[i] = sleep_for_outcome(ring(0), base + 1 + i, kSleeping);
      EXPECT_TRUE(outcomes[i] == Outcome::kFailed || payload[i] == base);
    }
  };
  const auto compare = [&] {
    for (std::uint32_t i = 0; i < kSlots; ++i) {
      EXPECT_EQ(seen[0][i], outcome_of(*ring(0), base + 1 + i));
    }
    EXPECT_EQ(seen[0], seen[1]);
    EXPECT_EQ(ring(0)->lost_base.load() == base, std::ranges::count(seen[0], Outcome::kFailed) > 0);
  };

  std::barrier together(4);
  in_threads(4, [&](std::uint32_t me) {
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      if (me == 0) {
        prepare();
      }
      together.arrive_and_wait();
      if (me == 0) {
        finish_all();
      } else if (me == 1) {
        // Each round strikes at another record.
        if (round % kSlots != 0) {
          sleep_for_outcome(ring(0), base + round % kSlots, kWatched);
        }
        break_event(ring(0), base);
      } else {
        watch_all(seen[me - 2]);
      }
      together.arrive_and_wait();
      if (me == 0) {
        compare();
      }
    }
  });
}

TEST_F(Threads, AWaitIsNeverReadHalfWritten) {
  constexpr std::uint32_t kPosts = 200'000;
  in_threads(2, [&](std::uint32_t me) {
    for (std::uint32_t i = 1; me == 0 && i <= kPosts; ++i) {
      clear_wait(arena_.waiter(0));
      post_wait(arena_, arena_.waiter(0),
                {kStreamWaiter, i, i, i, base::from_ns(i), base::from_ns(i)});
    }
    for (std::uint32_t last = 0; me == 1 && last < kPosts;) {
      if (const auto wait = read_wait(arena_.waiter(0))) {
        last = wait->ring;
        ASSERT_TRUE(wait->base == last && wait->position == last &&
                    wait->since == base::from_ns(last) && wait->break_at == wait->since);
      }
    }
  });
  EXPECT_EQ(arena_.header().next_break_at.load(), 1);
  EXPECT_EQ(arena_.header().doorbell.load(), 1U);
}

TEST_F(Threads, AStampIsNeverTakenForAnotherRecords) {
  constexpr std::uint32_t kStamps = 200'000;
  Stamp& stamp = stamp_of(ring(0), 0);
  in_threads(2, [&](std::uint32_t me) {
    for (std::uint32_t i = 1; me == 0 && i <= kStamps; ++i) {
      stamp_now(stamp, i, i);
    }
    for (std::uint64_t last = 0; me == 1 && last < kStamps;) {
      last = std::max<std::uint64_t>(stamp.position.load(), 1);
      if (const auto reading = read_stamp(stamp, last)) {
        ASSERT_EQ(reading->error_ns, last);
      }
    }
  });
}

}  // namespace
}  // namespace evring::shm
