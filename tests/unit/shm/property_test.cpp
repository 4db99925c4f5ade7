// Random histories of one ring, compared with the reference after every step.
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <string>

#include "tests/unit/shm/reference.hpp"
#include "tests/unit/shm/support.hpp"

namespace evring::shm {
namespace {

using base::Code;
using reference::Stage;

constexpr std::array<std::uint32_t, 3> kClients = {0, 63, 200};  // In two words of a ClientSet.

// How often each rare case came up, so that a test that no longer reaches one fails.
using Tally = std::map<std::string, int>;

class History {
 public:
  History(std::uint64_t seed, Tally& tally) : random_(seed), tally_(tally) {
    expected_.events.push_back({create_event(ring_, kClients[0]).value()});
    expected_.holders.insert(kClients[0]);
  }

  void step() {
    const std::uint32_t client = kClients[below(kClients.size())];
    const std::uint64_t dice = below(100);
    if (dice < 25) {
      finish_records();
    } else if (dice < 35) {
      act_as_daemon();
    } else if (!expected_.holders.contains(client)) {
      dice < 80 ? create(client) : open(client);
    } else if (dice < 55) {
      make_records(client);
    } else if (dice < 57) {
      give_up(client);
    } else {
      close(client);
    }
  }

  void check() {
    const reference::Event& event = current();
    const std::uint64_t last = event.records.size();
    ASSERT_EQ(base_of(*ring_), event.base);
    ASSERT_EQ(ring_->read.load() - event.base, event.latest);
    ASSERT_EQ(is_occupied(ring_), !expected_.is_vacant());
    ASSERT_EQ((ring_->daemon_holds.load() & kRetired) != 0, event.retires_its_ring());
    for (const std::uint64_t up_to : {last, below(last + 1)}) {
      ASSERT_EQ(count_unfinished(*ring_, event.base, event.base + up_to), event.unfinished(up_to));
    }
    for (const std::uint64_t sequence : {1 + below(last + 1), last + 1, last + kMaxAhead}) {
      ASSERT_EQ(outcome_of(*ring_, event.base + sequence), event.outcome(sequence)) << sequence;
    }
    for (const std::uint32_t client : kClients) {
      ASSERT_TRUE(event.is_broken() ||
                  owes(*ring_, event.base, arena_.ledger(client)) == event.is_owed_by(client));
    }
    check_stream_wait(expected_.events.size() - 1);
    check_stream_wait(below(expected_.events.size()));
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  reference::Event& current() { return expected_.events.back(); }

  void create(std::uint32_t client) {
    const std::optional<std::uint64_t> base = create_event(ring_, client);
    ASSERT_EQ(base.has_value(), expected_.is_vacant());
    if (base) {
      ASSERT_GT(*base, current().base + current().records.size());
      ++tally_[current().is_broken() ? "reuse after a break" : "reuse"];
      expected_.events.push_back({*base});
      expected_.holders.insert(client);
    }
  }

  void open(std::uint32_t client) {
    const std::size_t newest = expected_.events.size() - 1;
    const std::size_t index = below(2) == 0 ? newest : below(newest + 1);
    const std::uint64_t base = expected_.events[index].base;
    ASSERT_EQ(open_event(ring_, client, base), index == newest);
    if (index == newest) {
      expected_.holders.insert(client);
      return;
    }
    const std::uint64_t sequence = below(2) * below(expected_.events[index].records.size() + 1);
    const bool has_expired = expected_.has_expired(index, sequence);
    ++tally_[has_expired                       ? "expired"
             : expected_.has_loss_since(index) ? "finished before a loss"
                                               : "finished"];
    ASSERT_EQ(code_of([&] { require_finished(ring_, base, sequence); }),
              has_expired ? Code::kExpired : Code::kOk);
    ASSERT_EQ(code_of([&] { require_finished(ring_, current().base + 1); }), Code::kInvalidHandle);
  }

  void close(std::uint32_t client) {
    if (current().stage == Stage::kReported && below(4) == 0) {
      // As libevring 0.1 does after a failed wait ahead.
      raise_to(ring_->lost_base, current().base);
      current().failed_a_wait_ahead = true;
    }
    ring_.holders().remove(client);
    expected_.holders.erase(client);
  }

  void make_records(std::uint32_t client) {
    reference::Event& event = current();
    const Recorder recorder = below(gpu_odds_) == 0 ? Recorder::kGpu : Recorder::kHost;
    for (std::uint64_t count = below(4) == 0 ? below(3 * kSlots) : 1; count > 0; --count) {
      const std::uint64_t next = event.records.size() + 1;
      const std::uint64_t sequence = below(4) == 0 ? next - 1 + below(3) : 0;
      const Claim claimed = claim(*ring_, event.base, arena_.ledger(client), recorder,
                                  position_expected(event.base, sequence));
      ASSERT_EQ(claimed.result, event.next_claim(recorder, sequence));
      ASSERT_EQ(claimed.position, event.base + next);
      ++tally_["claim result " + std::to_string(claimed.result)];
      if (claimed.result == Claim::kClaimed) {
        event.records.push_back({client, recorder});
        const std::uint64_t published = next - below(std::min<std::uint64_t>(next, 3));
        publish(*ring_, event.base + published);
        event.latest = std::max(event.latest, published);
      }
    }
  }

  void finish_records() {
    reference::Event& event = current();
    const std::uint64_t odds = 1 + below(2) * below(8);
    for (std::uint64_t sequence = 1; sequence <= event.records.size(); ++sequence) {
      reference::Record& record = event.records[sequence - 1];
      const bool is_held_up = event.must_wait(sequence) && event.stage != Stage::kReported;
      if (record.is_written || is_held_up || below(odds) != 0) {
        continue;
      }
      const std::uint64_t position = event.base + sequence;
      if (record.recorder == Recorder::kGpu) {
        is_raised_ = false;
        ring_->signals[slot_of(position)].store(position);
      } else {
        complete(*ring_, position);
      }
      record.is_written = true;
      record.is_completed = !event.is_broken();
      tally_["late write"] += event.is_broken() && record.recorder == Recorder::kGpu ? 1 : 0;
    }
  }

  void give_up(std::uint32_t client) {
    if (below(2) == 0) {
      request_break(ring_, {});
      current().stage = std::max(current().stage, Stage::kBreakRequested);
    } else {
      ring_.producers().add(client);
      withdraw_producer(ring_, client, Code::kProducerClosed);
      current().is_deserted = true;
    }
  }

  // A new daemon may repeat the last one's step.
  void act_as_daemon() {
    reference::Event& event = current();
    if (event.stage == Stage::kLive && event.is_deserted) {
      request_break_as_daemon(ring_, departure_report(ring_));
      event.stage = Stage::kBreakRequested;
    } else if (event.stage == Stage::kBreakRequested ||
               (event.stage == Stage::kBroken && below(3) == 0)) {
      mark_event(ring_, event.base);
      event.stage = Stage::kBroken;
    } else if (event.is_broken()) {
      release_waiters(ring_);
      event.stage = Stage::kReported;
      is_raised_ = true;
    }
  }

  // A wait that a GPU reaches only now, and the kernel behind it. Neither holds the ring.
  void check_stream_wait(std::size_t index) {
    const reference::Event& event = expected_.events[index];
    const std::uint64_t last = event.records.size();
    // A wait ahead holds the ring until it is over.
    const bool may_be_ahead = event.failed_a_wait_ahead || &event == &current();
    const std::uint64_t sequence =
        may_be_ahead && below(3) == 0 ? last + (below(2) == 0 ? 1 : kMaxAhead) : below(last + 1);
    if (sequence == 0) {
      return;
    }
    const std::uint64_t position = event.base + sequence;
    const bool is_written = sequence <= last && event.records[sequence - 1].is_written;
    const bool is_completed = event.outcome(sequence) == Outcome::kCompleted;
    const bool passes = ring_->signals[slot_of(position)].load() >= position;
    if (event.stage != Stage::kReported) {
      ASSERT_EQ(passes, is_written);
    } else if (is_completed || is_raised_ || &event != &current()) {
      ASSERT_TRUE(passes);
    }
    if (passes) {
      const bool is_forgotten = std::any_of(&event, &std::as_const(current()),
                                            [](const auto& each) { return each.is_broken(); });
      const bool is_in_doubt = is_forgotten && expected_.has_loss_since(index);
      ASSERT_EQ(has_failed_without_hold(*ring_, event.base, position),
                !is_completed || is_in_doubt);
      tally_["kernel behind a reuse"] += is_forgotten && !is_completed ? 1 : 0;
    }
  }

  std::mt19937_64 random_;
  Tally& tally_;
  const std::uint64_t gpu_odds_ = 2 + below(12);
  const Arena arena_ = Arena::create(kSmall);
  const RingRef ring_{arena_, 5};
  reference::Ring expected_;
  bool is_raised_ = false;
};

// --gtest_shuffle takes other seeds, and --gtest_random_seed repeats them.
TEST(Ring, BehavesAsTheReferenceInRandomHistories) {
  const std::uint64_t run =
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  Tally tally;
  for (std::uint64_t seed = run * 1000; seed < run * 1000 + 200; ++seed) {
    History history(seed, tally);
    for (int step = 0; step < 500; ++step) {
      history.step();
      history.check();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
  }
  for (const char* rare : {"reuse", "reuse after a break", "expired", "finished",
                           "finished before a loss", "late write", "kernel behind a reuse",
                           "claim result 1", "claim result 2", "claim result 3"}) {
    EXPECT_GE(tally[rare], 20) << rare;
  }
}

TEST(Ring, IsNotReusedOnceItsPositionsRunOut) {
  const Arena arena = Arena::create(kSmall);
  const RingRef ring(arena, 0);
  ring->tag.store(kMaxPosition - 2);
  ring->write.store(kMaxPosition - 2);
  ASSERT_EQ(create_event(ring, 0), kMaxPosition - 1);
  EXPECT_FALSE(create_event(ring, 0));
}

}  // namespace
}  // namespace evring::shm
