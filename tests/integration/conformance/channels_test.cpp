// Channels whose slots a GPU's streams work on: in its own memory, and in pinned host memory.
#include <gtest/gtest.h>

#include "tests/integration/conformance/fixture.hpp"
#include "tests/integration/conformance/steps.hpp"
#include "tests/support/errors.hpp"

namespace evring::test {
namespace {

constexpr std::size_t kMessageBytes = sizeof Payload::words;
constexpr std::chrono::seconds kAtOnce{0};

class GpuChannels : public Conformance {
 protected:
  // The simulated HIP is version 5, which shares no GPU memory.
  static bool shares_gpu_memory() {
    return GetParam() != Backend::kHipSim && GetParam() != Backend::kHipSimCallbacks;
  }
  static Device gpu() { return on_hip() ? hip_device(0) : cuda_device(0); }

  static evring::Channel create(evring_channel_mode mode, std::uint32_t slots) {
    return evring::Channel(
        {slots, kMessageBytes, shares_gpu_memory() ? gpu() : kHostDevice, mode, "c"});
  }
  static evring::Channel open() { return evring::Channel::open("c", kPatience); }

  static void write(evring::Channel& channel, TestStream& stream, std::uint64_t value,
                    Duration timeout = kPatience) {
    Slot slot = channel.write(stream.where(), {timeout});
    stream.fill(value);
    detail::check(evring_stream_copy(stream.where().native(), slot.data(), stream.payload(),
                                     kMessageBytes, false));
    slot.commit();
  }

  // The message's value, or 0 if it is torn.
  static std::uint64_t value_of(const Slot& slot, const TestStream& stream) {
    Payload copy{};
    detail::check(
        evring_stream_copy(stream.where().native(), &copy.words, slot.data(), kMessageBytes, true));
    return copy.holds(copy.words[0]) ? copy.words[0] : 0;
  }
  static std::uint64_t read(evring::Channel& channel, const TestStream& stream) {
    return value_of(channel.read(stream.where(), {kPatience}), stream);
  }

  // A child that finishes message 1, and commits message 2 behind the gate.
  Child::Body stuck_writer() {
    return [this](test::Channel& parent) {
      TestStream& stream = new_stream();
      evring::Channel channel = open();
      write(channel, stream, 1);
      stream.synchronize();
      stream.hold(board_->gate);
      write(channel, stream, 2);
      parent.notify();
      sleep_until_killed();
    };
  }
};

// For what takes memory on the GPU.
class GpuMemory : public GpuChannels {};

TEST_P(GpuMemory, AReadersStreamWaitsForTheWritersAndNeitherHostDoes) {
  Child writer(stuck_writer());
  in_child([&] {
    TestStream& stream = new_stream();
    evring::Channel channel = create(EVRING_CHANNEL_QUEUE, 2);
    EXPECT_EQ(read(channel, stream), 1);
    EXPECT_TRUE(eventually([&] { return channel.info().sequence == 2; }));
    EXPECT_REFUSED(channel.read(stream.where(), {kMoment, true}), EVRING_TIMEOUT, "no new message");
    const Slot slot = channel.read(stream.where(), {kAtOnce});
    EXPECT_TRUE(stays_blocked(stream));
    board_->gate.open();
    EXPECT_EQ(value_of(slot, stream), 2);
  });
}

TEST_P(GpuChannels, ASlotIsNotReusedWhileAReadersStreamHasYetToReadIt) {
  in_child([&] {
    TestStream& writing = new_stream();
    TestStream& reading = new_stream();
    evring::Channel channel = create(EVRING_CHANNEL_QUEUE, 1);
    write(channel, writing, 1);
    Slot slot = channel.read(reading.where());
    reading.hold(board_->gate);
    slot.release();
    EXPECT_REFUSED(write(channel, writing, 2, kMoment), EVRING_TIMEOUT, "full");
    board_->gate.open();
    write(channel, writing, 2);
    EXPECT_EQ(read(channel, reading), 2);
  });
}

TEST_P(GpuChannels, ADeadWritersUnfinishedMessageIsSkippedAndItsMemoryNeverReused) {
  Child reader([&](test::Channel& parent) {
    TestStream& stream = new_stream();
    evring::Channel channel = create(EVRING_CHANNEL_QUEUE, 2);
    const Slot first = channel.write(stream.where());
    void* const suspect = channel.write(stream.where()).data();
    parent.notify();
    EXPECT_EQ(read(channel, stream), 1);
    EXPECT_REFUSED(channel.read(stream.where(), {kPatience, true}), EVRING_PRODUCER_LOST,
                   "lost a writer");
    EXPECT_NE(channel.write(stream.where(), {kAtOnce}).data(), suspect);
    write(channel, stream, 3);
    EXPECT_EQ(read(channel, stream), 3);
  });
  reader.await();
  Child writer(stuck_writer());
  writer.await();
  writer.kill();
  reader.join();
}

TEST_P(GpuChannels, OneOpensAndWorksThoughTheMemoryOfAllItsSlotsIsLost) {
  Child creator([&](test::Channel& parent) {
    new_stream();
    const evring::Channel idle = create(EVRING_CHANNEL_QUEUE, 1);
    parent.notify();
    sleep_until_killed();
  });
  creator.await();
  // The first spoils the slot's memory. The second makes new memory, which the creator never opens.
  for (int writers = 0; writers < 2; ++writers) {
    Child([&](test::Channel& parent) {
      evring::Channel channel = open();
      const Slot slot = channel.write(new_stream().where(), {kPatience});
      parent.notify();
      sleep_until_killed();
    }).await();
  }
  daemon().restart();
  in_child([&] {
    TestStream& stream = new_stream();
    evring::Channel channel = open();
    write(channel, stream, 3);
    EXPECT_EQ(channel.info().device.kind, (shares_gpu_memory() ? gpu() : kHostDevice).kind);
    for (int writers = 0; writers < 2; ++writers) {
      EXPECT_REFUSED(read(channel, stream), EVRING_PRODUCER_LOST, "lost a writer");
    }
    EXPECT_EQ(read(channel, stream), 3);
  });
}

TEST_P(GpuMemory, AMessageThatFailsAfterItWasHandedOutIsNamedAndIsTheOneTellingOfTheDeath) {
  Child writer(stuck_writer());
  Child reader([&](test::Channel& parent) {
    TestStream& stream = new_stream();
    evring::Channel channel = create(EVRING_CHANNEL_QUEUE, 2);
    EXPECT_EQ(read(channel, stream), 1);
    channel.read(stream.where(), {kPatience}).release();
    parent.notify();
    try {
      static_cast<void>(channel.read(stream.where(), {kPatience}));
      ADD_FAILURE();
    } catch (const ProducerLost& lost) {
      EXPECT_EQ(lost.sequence(), 2);
      EXPECT_EQ(lost.culprit().pid, writer.pid());
    }
    stream.synchronize();
    EXPECT_REFUSED(channel.read(stream.where(), {kSeveralProbes}), EVRING_TIMEOUT,
                   "no new message");
    write(channel, stream, 3);
    write(channel, stream, 4);
    EXPECT_EQ(read(channel, stream), 3);
    EXPECT_EQ(read(channel, stream), 4);
  });
  reader.await();
  writer.kill();
  reader.join();
}

// Told earlier, the loss would let the stream go on with a message that no error has named.
TEST_P(GpuMemory, AWritersLossIsNotToldWhileTheStreamWaitsForItsMessages) {
  Child writer([&](test::Channel& parent) {
    TestStream& stream = new_stream();
    const auto fail_after_writing = [&] {
      evring::Channel channel = open();
      stream.hold(board_->gate);
      write(channel, stream, 1);
      write(channel, stream, 2);
      throw std::domain_error("the channel is abandoned");
    };
    EXPECT_THROW(fail_after_writing(), std::domain_error);
    parent.notify();
    sleep_until_killed();
  });
  Child reader([&](test::Channel& parent) {
    TestStream& stream = new_stream();
    evring::Channel channel = create(EVRING_CHANNEL_QUEUE, 2);
    parent.await();
    channel.read(stream.where(), {kPatience}).release();
    channel.read(stream.where(), {kPatience}).release();
    EXPECT_REFUSED(channel.read(stream.where(), {kMoment}), EVRING_TIMEOUT, "no new message");
    parent.notify();
    EXPECT_REFUSED(channel.read(stream.where(), {kPatience}), EVRING_PRODUCER_LOST, "message 1 ");
    stream.synchronize();
  });
  writer.await();
  reader.notify();
  reader.await();
  writer.kill();
  reader.join();
}

// Once told of a failure, the stream goes on past every message that the same failure spoils.
TEST_P(GpuMemory, AnUpstreamFailureAlsoNamesTheEarlierMessagesThatItMayYetSpoil) {
  Child writer([&](test::Channel& parent) {
    TestStream& stream = new_stream();
    evring::Channel channel = open();
    Event upstream;
    const Fence input = upstream.fence(1);
    write(channel, stream, 1);
    stream.synchronize();
    stream.hold(board_->gate);
    write(channel, stream, 2);
    stream.wait_ahead(input);
    write(channel, stream, 3);
    parent.await();
    upstream.abort("no input");
    sleep_until_killed();
  });
  Child reader([&](test::Channel& parent) {
    TestStream& stream = new_stream();
    evring::Channel channel = create(EVRING_CHANNEL_QUEUE, 3);
    EXPECT_EQ(read(channel, stream), 1);
    const Slot sound = channel.read(stream.where(), {kPatience});
    channel.read(stream.where(), {kPatience}).release();
    parent.notify();
    try {
      static_cast<void>(channel.read(stream.where(), {kPatience}));
      ADD_FAILURE();
    } catch (const Aborted& aborted) {
      EXPECT_EQ(aborted.sequence(), 2);
      EXPECT_TRUE(std::string_view(aborted.what()).starts_with("message 3 ")) << aborted.what();
    }
    board_->gate.open();
    EXPECT_EQ(value_of(sound, stream), 2);
  });
  reader.await();
  writer.notify();
  reader.join();
}

TEST_P(GpuMemory, WorkOnAMessageThatFailsNeverFinishesIfItsReaderIsNotTold) {
  Child writer(stuck_writer());
  Child reader([&](test::Channel& parent) {
    TestStream& stream = new_stream();
    evring::Channel channel = create(EVRING_CHANNEL_QUEUE, 2);
    read(channel, stream);
    const Slot slot = channel.read(stream.where(), {kPatience});
    stream.fill(99);
    parent.notify();
    EXPECT_ANY_THROW(stream.synchronize());
    _exit(1);
  });
  reader.await();
  writer.kill();
  EXPECT_EQ(reader.wait(), 1);
  EXPECT_FALSE(board_->payload.holds(99));
}

TEST_P(GpuChannels, TheLatestWholeMessageOutlivesItsWriterInAProcessWithNoGpu) {
  Child creator([&](test::Channel& parent) {
    new_stream();
    const evring::Channel channel = create(EVRING_CHANNEL_LATEST, 2);
    parent.await();
  });
  Child holder([&](test::Channel& parent) {
    const evring::Channel channel = open();
    EXPECT_FALSE(evring_has_gpu_context());
    parent.notify();
    parent.await();
  });
  holder.await();
  creator.kill();
  Child writer(stuck_writer());
  writer.await();
  writer.kill();
  in_child([&] {
    TestStream& stream = new_stream();
    evring::Channel channel = open();
    EXPECT_EQ(read(channel, stream), 1);
    EXPECT_REFUSED(channel.read(stream.where(), {kPatience, true}), EVRING_PRODUCER_LOST,
                   "lost a writer");
  });
}

TEST_P(GpuChannels, ABufferStaysMappedForTheWorkThatIsPendingAtItsClose) {
  in_child([&] {
    TestStream& stream = new_stream();
    if (!shares_gpu_memory()) {
      EXPECT_REFUSED(Buffer(1, {gpu()}), EVRING_UNSUPPORTED, "HIP 6");
    } else {
      EXPECT_REFUSED(Buffer(std::uint64_t{1} << 40, {gpu()}), EVRING_QUOTA_EXCEEDED, "no room");
    }
    Buffer buffer(kMessageBytes, {shares_gpu_memory() ? gpu() : kHostDevice});
    const evring_stream on = stream.where().native();
    void* data = buffer.data(stream.where());
    stream.fill(7);
    stream.hold(board_->gate);
    detail::check(evring_stream_copy(on, data, stream.payload(), kMessageBytes, false));
    stream.fill(8);
    detail::check(evring_stream_copy(on, stream.payload(), data, kMessageBytes, false));
    buffer.close();
    EXPECT_TRUE(stays_blocked(stream));
    board_->gate.open();
    stream.synchronize();
    EXPECT_TRUE(board_->payload.holds(7));
  });
}

EVRING_ON_GPU_BACKENDS(GpuChannels);
EVRING_ON(GpuMemory, EVRING_CUDA_BACKENDS, Backend::kHipOnCudaSim, Backend::kHipOnCuda,
          Backend::kHip);

}  // namespace
}  // namespace evring::test
