// Two processes pass one buffer back and forth, and every word of every round is checked.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/host_stream.hpp"
#include "tests/integration/conformance/steps.hpp"

namespace evring::test {
namespace {

enum class Style : std::uint8_t { kForMadeRecords, kAhead };

struct Link {
  Event filled;
  Event checked;
  std::uint64_t rounds;
};

void wait_for(TestStream& stream, const Fence& fence, Style style) {
  if (style == Style::kAhead) {
    stream.wait_ahead(fence);
  } else {
    stream.wait(fence);
  }
}

void produce(TestStream& stream, Link& link, Style style) {
  for (std::uint64_t round = 1; round <= link.rounds; ++round) {
    wait_for(stream, link.checked.fence(round - 1), style);
    stream.fill(round);
    stream.record(link.filled, round);
  }
  stream.synchronize();
}

void consume(TestStream& stream, Link& link, Style style) {
  for (std::uint64_t round = 1; round <= link.rounds; ++round) {
    wait_for(stream, link.filled.fence(round), style);
    stream.check(round);
    stream.record(link.checked, round);
  }
  stream.synchronize();
}

class PingPong : public Conformance {
 protected:
  using Side = std::function<void(Link&)>;

  static std::uint64_t rounds() {
    if (const char* text = std::getenv("EVRING_TEST_ROUNDS")) {
      return std::stoull(text);
    }
    if (on_hip()) {
      return on_real_gpu() ? 10'000 : 500;
    }
    return on_real_gpu() ? 100'000 : 2'000;
  }

  void play(std::uint64_t count, const Side& produce_all, const Side& consume_all) {
    Child producer([&](Channel& parent) {
      // Spinning reads the buffer at the earliest moment, but needs cores to spare.
      const EventOptions options{.wait_policy =
                                     on_real_gpu() ? WaitPolicy::kSpin : WaitPolicy::kAdaptive};
      Link link{Event(options), Event(options), count};
      parent.send(link.filled.ipc_handle());
      parent.send(link.checked.ipc_handle());
      produce_all(link);
      EXPECT_EQ(outcome(link.checked.fence(count)), "completed");
    });
    Child consumer([&](Channel& parent) {
      Link link{receive_event(parent), receive_event(parent), count};
      consume_all(link);
    });
    relay_handle(producer, consumer);
    relay_handle(producer, consumer);
    consumer.join(kHangGuard + count * std::chrono::microseconds(500));
    producer.join();
    EXPECT_EQ(board_->payload.matches, count);
    EXPECT_EQ(board_->payload.mismatches, 0U);
    RecordProperty("rounds", std::to_string(count));
  }
};

TEST_P(PingPong, StreamToStream) {
  play(
      rounds(), [&](Link& link) { produce(new_stream(), link, Style::kForMadeRecords); },
      [&](Link& link) { consume(new_stream(), link, Style::kForMadeRecords); });
}

TEST_P(PingPong, StreamToStreamWaitingAhead) {
  play(
      on_real_gpu() ? rounds() / 10 + 1 : rounds(),
      [&](Link& link) { produce(new_stream(), link, Style::kAhead); },
      [&](Link& link) { consume(new_stream(), link, Style::kAhead); });
}

TEST_P(PingPong, StreamToHost) {
  play(
      rounds(), [&](Link& link) { produce(new_stream(), link, Style::kAhead); },
      [&](Link& link) {
        for (std::uint64_t round = 1; round <= link.rounds; ++round) {
          link.filled.fence(round).synchronize(kPatience);
          board_->payload.check(round);
          link.checked.record(kHost, round);
        }
      });
}

// The host's records are promises, so the stream waits for them while they are pending.
TEST_P(PingPong, HostToStream) {
  play(
      rounds(),
      [&](Link& link) {
        HostStream host(*board_);
        produce(host, link, Style::kForMadeRecords);
      },
      [&](Link& link) { consume(new_stream(), link, Style::kForMadeRecords); });
}

EVRING_ON_EVERY_BACKEND(PingPong);

}  // namespace
}  // namespace evring::test
