// Who gets which message, in each mode.
#include <poll.h>

#include <atomic>
#include <thread>
#include <vector>

#include "tests/integration/channel/fixture.hpp"

namespace evring::test {
namespace {

using Messages = WithChannels;

TEST_F(Messages, AQueueKeepsTheirOrderAndHoldsUpItsWriter) {
  in_child([] {
    evring::Channel channel = make_channel(EVRING_CHANNEL_QUEUE, 2);
    EXPECT_EQ(get(channel, 0s), "Timeout");
    EXPECT_EQ(put(channel, "a"), 1);
    EXPECT_EQ(put(channel, ""), 2);
    EXPECT_REFUSED(put(channel, "c", 10ms), EVRING_TIMEOUT, "\"c\" is still full");
    Slot first = channel.read(kHost);
    EXPECT_REFUSED(put(channel, "c", 0s), EVRING_TIMEOUT, "full");
    EXPECT_EQ(text_of(first), "a");
    EXPECT_EQ(first.sequence(), 1);
    first.release();
    EXPECT_EQ(put(channel, "c", 0s), 3);
    EXPECT_EQ(get(channel), "");
    EXPECT_EQ(get(channel), "c");
  });
}

TEST_F(Messages, ATimeoutSaysIfNobodyIsAtTheOtherEnd) {
  in_child([] {
    evring::Channel unread = make_channel(EVRING_CHANNEL_QUEUE, 1);
    put(unread, "a");
    EXPECT_REFUSED(put(unread, "b", 0s), EVRING_TIMEOUT, "it has no reader");
  });
  EXPECT_TRUE(has_no_buffer_soon());
  in_child([] {
    evring::Channel unwritten = make_channel();
    EXPECT_REFUSED(unwritten.read(kHost, {0s}), EVRING_TIMEOUT, "it has no writer");
  });
}

TEST_F(Messages, OneThatIsWithdrawnOrTooLargeTakesNoSlotAndNoSequence) {
  in_child([] {
    evring::Channel channel = make_channel(EVRING_CHANNEL_QUEUE, 1);
    channel.write(kHost).set_note("withdrawn");
    Slot large = channel.write(kHost, {0s});
    large.set_size(65);
    EXPECT_REFUSED(large.commit(), EVRING_INVALID_ARGUMENT, "has 65 bytes");
    Slot slot = channel.write(kHost, {0s});
    slot.set_note("step 12");
    EXPECT_EQ(slot.commit(), 1);
    EXPECT_EQ(channel.read(kHost).note(), "step 12");
  });
}

TEST_F(Messages, ManyThreadsOfAQueueGetEachOnceInItsWritersOrder) {
  in_child([] {
    constexpr int kEach = 3000;
    evring::Channel channel = make_channel();
    std::array<std::atomic<int>, std::size_t{2} * kEach> counts{};
    std::array readers{open_channel(), open_channel()};
    std::vector<std::jthread> threads;
    for (int writer = 0; writer < 2; ++writer) {
      threads.emplace_back([&, writer] {
        for (int i = 0; i < kEach; ++i) {
          put(channel, std::to_string(writer * kEach + i));
        }
      });
      threads.emplace_back([&counts, &own = readers.at(writer)] {
        std::array last{-1, -1};
        for (int i = 0; i < kEach; ++i) {
          const int number = std::stoi(get(own));
          ++counts.at(number);
          EXPECT_LT(std::exchange(last.at(number / kEach), number), number);
        }
      });
    }
    threads.clear();
    EXPECT_EQ(std::count(counts.begin(), counts.end(), 1), counts.size());
  });
}

TEST_F(Messages, ABroadcastGoesToThoseThatHaveJoinedAndWaitsForTheSlowest) {
  in_child([] {
    evring::Channel writer = make_channel(EVRING_CHANNEL_BROADCAST, 1);
    evring::Channel quick = open_channel();
    evring::Channel slow = open_channel();
    put(writer, "for nobody");
    put(writer, "nor this", 0s);
    EXPECT_EQ(get(quick, 0s) + get(slow, 0s), "TimeoutTimeout");
    put(writer, "a", 0s);
    EXPECT_EQ(get(quick), "a");
    EXPECT_REFUSED(put(writer, "b", 0s), EVRING_TIMEOUT, "full");
    EXPECT_EQ(get(slow), "a");
    put(writer, "b", 0s);
    slow.close();
    EXPECT_EQ(get(quick), "b");
    put(writer, "c", 0s);
    writer.close();
    EXPECT_EQ(get(quick), "c");
    EXPECT_EQ(get(quick), "ProducerClosed");
  });
}

TEST_F(Messages, TheLatestIsGivenOnceToEachReaderAndNoReaderHoldsUpTheWriter) {
  in_child([] {
    evring::Channel writer = make_channel(EVRING_CHANNEL_LATEST, 2);
    std::vector<evring::Channel> readers;
    std::vector<Slot> held;
    for (int i = 0; i < 6; ++i) {
      put(writer, "missed", 0s);
      put(writer, std::to_string(i), 0s);
      held.push_back(readers.emplace_back(open_channel()).read(kHost));
    }
    EXPECT_EQ(get(readers.back(), 0s), "Timeout");
    for (int i = 0; i < 100; ++i) {
      put(writer, "newest " + std::to_string(i), 0s);
    }
    for (int i = 0; i < 6; ++i) {
      EXPECT_EQ(text_of(held[i]), std::to_string(i));
      EXPECT_EQ(get(readers[i]), "newest 99");
    }
  });
}

TEST_F(Messages, TheEndComesWhenTheLastWriterClosesAndANewOneUndoesIt) {
  in_child([] {
    evring::Channel reader = make_channel();
    evring::Channel first = open_channel();
    evring::Channel second = open_channel();
    put(first, "a");
    put(second, "b");
    first.close();
    EXPECT_EQ(get(reader), "a");
    EXPECT_EQ(get(reader), "b");
    EXPECT_EQ(get(reader, 0s), "Timeout");
    second.close();
    EXPECT_EQ(get(reader), "ProducerClosed");
    evring::Channel third = open_channel();
    put(third, "c");
    EXPECT_EQ(get(reader), "c");
  });
}

TEST_F(Messages, ACloseEndsAnotherThreadsCall) {
  in_child([] {
    evring::Channel channel = make_channel();
    evring_channel* native = channel.native();
    evring_channel_retain(native);
    std::jthread reader([native] {
      evring_slot* slot = nullptr;
      EXPECT_EQ(evring_channel_read(native, nullptr, &slot), EVRING_INVALID_ARGUMENT);
      evring_channel_release(native);
    });
    EXPECT_TRUE(eventually([] {
      return run_command({program_path("evring"), "why"}).out.find("is empty") != std::string::npos;
    }));
    channel.close();
  });
}

TEST_F(Messages, APollerTellsWhenToTryAgain) {
  in_child([] {
    evring::Channel channel = make_channel();
    Poller poller;
    evring_slot_options options = EVRING_SLOT_OPTIONS_INIT;
    options.poller = poller.native();
    evring_slot* slot = nullptr;
    pollfd polled{poller.fd(), POLLIN, 0};
    // The first call joins, which is itself a change.
    for (int i = 0; i < 2; ++i) {
      poller.remove(0);
      ASSERT_EQ(evring_channel_read(channel.native(), &options, &slot), EVRING_NOT_READY);
    }
    EXPECT_TRUE(poller.take().empty());
    put(channel, "a");
    ASSERT_EQ(poll(&polled, 1, -1), 1);
    ASSERT_EQ(evring_channel_read(channel.native(), &options, &slot), EVRING_OK);
    EXPECT_EQ(text_of({slot, kHost}), "a");
  });
}

TEST_F(Messages, AForkedChildIsAMemberOfItsOwnAndCannotGiveBackItsParentsSlot) {
  in_child([] {
    evring::Channel channel = make_channel();
    Slot parents = channel.write(kHost);
    in_child([&] {
      EXPECT_REFUSED(parents.commit(), EVRING_INVALID_ARGUMENT, "forked");
      put(channel, "child");
      channel.close();
    });
    EXPECT_EQ(get(channel), "child");
    EXPECT_EQ(get(channel, 0s), "Timeout");
    EXPECT_EQ(parents.commit(), 2);
  });
}

}  // namespace
}  // namespace evring::test
