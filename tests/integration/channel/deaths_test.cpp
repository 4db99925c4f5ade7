// What a member's end does to the others, and what `evring` says of them.
#include "tests/integration/channel/fixture.hpp"
#include "tests/integration/cli/fixture.hpp"
#include "tests/support/container.hpp"

namespace evring::test {
namespace {

using Deaths = WithChannels;

pid_t culprit_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const ProducerLost& lost) {
    return lost.culprit().pid;
  }
  return 0;
}

TEST_F(Deaths, AWritersIsToldOnceToEachReaderAfterItsMessagesAndItsSlotComesBack) {
  for (const auto mode : {EVRING_CHANNEL_QUEUE, EVRING_CHANNEL_BROADCAST, EVRING_CHANNEL_LATEST}) {
    in_child([mode] {
      evring::Channel reader = make_channel(mode, 2);
      evring::Channel other = open_channel();
      EXPECT_EQ(get(reader, 0s), "Timeout");
      Member writer([](evring::Channel& channel) {
        put(channel, "finished");
        keep(channel.write(kHost));
        (new evring::Channel(open_channel()))->expect_producer(getpid());  // A second writer.
      });
      writer.kill();
      EXPECT_EQ(get(reader), "finished");
      EXPECT_EQ(culprit_of([&] { static_cast<void>(reader.read(kHost, {kPatience})); }),
                writer.pid());
      EXPECT_EQ(get(reader, 0s), "Timeout");
      EXPECT_EQ(get(other), mode == EVRING_CHANNEL_LATEST ? "finished" : "ProducerLost");
      other.close();

      evring::Channel replacement = open_channel();
      const Slot one = replacement.write(kHost, {0s});
      if (mode != EVRING_CHANNEL_LATEST) {
        put(replacement, "next", 0s);
        EXPECT_EQ(get(reader), "next");
      }
    });
    EXPECT_TRUE(has_no_buffer_soon());
  }
}

// Each of the three is process 1 of its own container.
TEST_F(Deaths, ContainersThatShareOnlyTheSocketsFolderHearOfOneAndOfItsReplacement) {
  if (!may_unshare(kNamespaces)) {
    GTEST_SKIP() << "making namespaces needs CAP_SYS_ADMIN";
  }
  const auto writer_of = [](const char* text) {
    return [text](test::Channel&) {
      evring::Channel channel = open_channel();
      put(channel, text);
      keep(channel.write(kHost));
      sleep_until_killed();
    };
  };
  const Container reader(daemon_, [](test::Channel& outside) {
    evring::Channel channel = make_channel();
    for (const char* expected : {"first", "ProducerLost", "second", "ProducerLost"}) {
      outside.send(get(channel) == expected);
    }
  });
  for (const char* text : {"first", "second"}) {
    const Container writer(daemon_, writer_of(text));
    EXPECT_TRUE(reader.receive<bool>());
    kill(writer.init(), SIGKILL);
    EXPECT_TRUE(reader.receive<bool>());
  }
}

TEST_F(Deaths, ALateReaderGetsTheLatestOfADeadWriterAndIsThenTold) {
  in_child([] {
    const evring::Channel holder = make_channel(EVRING_CHANNEL_LATEST);
    Member([](evring::Channel& channel) { put(channel, "weights"); }).kill();
    for (int i = 0; i < 2; ++i) {
      evring::Channel late = open_channel();
      EXPECT_EQ(get(late), "weights");
      EXPECT_EQ(get(late), "ProducerLost");
    }
    const Member replacement([](evring::Channel& channel) { put(channel, "newer"); });
    evring::Channel later = open_channel();
    EXPECT_EQ(get(later), "newer");
    EXPECT_EQ(get(later, 0s), "Timeout");
  });
}

TEST_F(Deaths, AnExitIsACloseOnlyWithStatusZeroHoweverLateItIsSeen) {
  in_child([] {
    evring::Channel reader = make_channel();
    for (const int status : {0, 1}) {
      Child([&] {
        put(reader, "a");
        exit_normally(status);
      }).wait();
      // Reuses the rings that the writer has left.
      EXPECT_TRUE(
          eventually([] { return json_value(cli({"status", "--json"}).out, "clients") == "1"; }));
      const std::vector<Event> others(2000);
      EXPECT_EQ(get(reader), "a");
      EXPECT_EQ(get(reader), status == 0 ? "ProducerClosed" : "ProducerLost");
    }
  });
}

TEST_F(Deaths, AnExpectedWriterCountsOnceWhetherOrNotItGetsToWrite) {
  for (const bool writes : {false, true}) {
    in_child([writes] {
      evring::Channel reader = make_channel();
      evring::Channel other = open_channel();
      put(other, "a");
      other.close();
      Child worker([&](test::Channel& parent) {
        parent.await();
        put(reader, "b");
        sleep_until_killed();
      });
      reader.expect_producer(worker.pid());
      EXPECT_EQ(get(reader), "a");
      EXPECT_EQ(get(reader, 0s), "Timeout");
      if (writes) {
        worker.notify();
        EXPECT_EQ(get(reader), "b");
        reader.expect_producer(worker.pid());
      }
      worker.kill();
      EXPECT_EQ(culprit_of([&] { static_cast<void>(reader.read(kHost, {kPatience})); }),
                worker.pid());
      EXPECT_EQ(get(reader, 50ms), "Timeout");
    });
    EXPECT_TRUE(has_no_buffer_soon());
  }
}

TEST_F(Deaths, AReadersSlotComesBackAndAWriterThatCannotGoOnIsToldWho) {
  in_child([] {
    evring::Channel writer = make_channel(EVRING_CHANNEL_QUEUE, 1);
    put(writer, "dies with it");
    Member reader([](evring::Channel& channel) { keep(channel.read(kHost)); });
    reader.kill();
    put(writer, "a");
    EXPECT_EQ(culprit_of([&] { put(writer, "b"); }), reader.pid());
    EXPECT_EQ(culprit_of([&] { put(writer, "b", 10ms); }), reader.pid());
    Child replacement([] {
      evring::Channel channel = open_channel();
      EXPECT_EQ(get(channel), "a");
    });
    put(writer, "b");
    replacement.join();
    EXPECT_REFUSED(put(writer, "c"), EVRING_PRODUCER_CLOSED, "no reader left");
  });
}

TEST_F(Deaths, ABroadcastGoesOnWithoutADeadReader) {
  in_child([] {
    evring::Channel writer = make_channel(EVRING_CHANNEL_BROADCAST, 1);
    Member reader([](evring::Channel& channel) { get(channel, 0s); });
    put(writer, "a");
    EXPECT_REFUSED(put(writer, "b", 0s), EVRING_TIMEOUT, "full");
    reader.kill();
    EXPECT_EQ(put(writer, "b"), 2);
  });
}

TEST_F(Deaths, AStoppedWriterHoldsUpNoOther) {
  in_child([] {
    evring::Channel channel = make_channel(EVRING_CHANNEL_QUEUE, 2);
    Child stopped([] {
      for (evring::Channel own = open_channel();;) {
        static_cast<void>(own.write(kHost));
      }
    });
    for (int i = 0; i < 200; ++i) {
      stopped.suspend();
      put(channel, "a");
      EXPECT_EQ(get(channel), "a");
      stopped.resume();
    }
  });
}

TEST_F(Deaths, WhyNamesTheChannelAndWhoHoldsItUpAndAnAbortEndsTheWait) {
  Child holder([](test::Channel& parent) {
    const evring::Channel channel = make_channel(EVRING_CHANNEL_BROADCAST, 1);
    parent.await();
  });
  const Member slow([](evring::Channel& channel) {
    set_label("slow");
    get(channel, 0s);
  });
  Child quick([](test::Channel& parent) {
    set_label("quick");
    evring::Channel channel = open_channel();
    get(channel, 0s);
    parent.notify();
    EXPECT_EQ(get(channel), "a");
    parent.notify();
    EXPECT_EQ(get(channel), "Aborted");
  });
  quick.await();
  Child writer([] {
    set_label("loader");
    evring::Channel channel = open_channel();
    put(channel, "a");
    EXPECT_REFUSED(put(channel, "b"), EVRING_ABORTED, "is broken");
  });
  quick.await();
  await_waits(2);
  const std::string why = cli({"why"}).out;
  EXPECT_TRUE(has(why, "channel c, which is full"));
  EXPECT_TRUE(has(why, "slow), running; it holds a slot, or has a message to read"));
  EXPECT_FALSE(has(why, "quick), running; it holds"));
  EXPECT_TRUE(has(why, "channel c, which is empty"));
  EXPECT_TRUE(has(why, "loader), running; the writer"));
  const std::string list = output_of(cli({"list"}));
  EXPECT_TRUE(has(list, "1 message in 1 slot, 1 writer, 2 readers"));
  EXPECT_TRUE(has(list, " open "));
  EXPECT_EQ(std::ranges::count(list, '\n'), 2) << list;
  EXPECT_EQ(domain_status(daemon_).channels(), 1);

  output_of(cli({"abort", "c"}));
  quick.join();
  writer.join();
}

}  // namespace
}  // namespace evring::test
