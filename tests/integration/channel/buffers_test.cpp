// How long memory lasts.
#include <cstring>

#include "tests/integration/channel/fixture.hpp"
#include "tests/support/footprint.hpp"

namespace evring::test {
namespace {

using Buffers = WithChannels;

void create_and_keep(test::Channel& parent) {
  const Buffer buffer(100, {.name = "b"});
  EXPECT_EQ(static_cast<char*>(buffer.data())[99], 0);
  std::memcpy(buffer.data(), "kept", 5);
  parent.send(buffer.ipc_handle());
  sleep_until_killed();
}

void open_and_keep(test::Channel& parent) {
  Buffer buffer = Buffer::open("b");
  parent.notify();
  parent.await();
  buffer.close();
  sleep_until_killed();
}

void expect_content() {
  in_child([] {
    const Buffer buffer = Buffer::open("b", kPatience);
    EXPECT_EQ(buffer.info().bytes, 100);
    EXPECT_STREQ(static_cast<char*>(buffer.data()), "kept");
  });
}

TEST_F(Buffers, OneOutlivesItsCreatorAndGoesWithItsLastHolder) {
  for (const bool is_killed : {false, true}) {
    Child creator(create_and_keep);
    const auto handle = creator.receive<Handle>();
    Child holder(open_and_keep);
    holder.await();
    creator.kill();
    expect_content();
    EXPECT_EQ(domain_status(daemon_).buffer_bytes(), 100);
    if (is_killed) {
      holder.kill();
    } else {
      holder.notify();
    }
    EXPECT_TRUE(has_no_buffer_soon());
    in_child([&] {
      EXPECT_REFUSED(Buffer::from_ipc_handle(handle), EVRING_EXPIRED, "gone");
      EXPECT_REFUSED(Buffer::open("b"), EVRING_NOT_FOUND, "b");
    });
  }
}

TEST_F(Buffers, AHolderThatNeverMappedOneBringsItThroughARestartOfTheDaemon) {
  Child creator(create_and_keep);
  creator.receive<Handle>();
  Child holder(open_and_keep);
  holder.await();
  creator.kill();
  for (int i = 0; i < 2; ++i) {
    daemon_.restart();
    expect_content();
  }
  holder.notify();
  EXPECT_TRUE(has_no_buffer_soon());
}

TEST_F(Buffers, AChannelWorksWithoutTheDaemonAndOpensAgainAfterIt) {
  Child holder([](test::Channel& parent) {
    evring::Channel channel = make_channel();
    put(channel, "a");
    EXPECT_EQ(get(channel), "a");
    parent.notify();
    parent.await();
    put(channel, "b");
    parent.notify();
    sleep_until_killed();
  });
  holder.await();
  daemon_.kill();
  holder.notify();
  holder.await();
  daemon_.start();
  in_child([] {
    evring::Channel channel = open_channel();
    EXPECT_EQ(get(channel), "b");
  });
}

TEST_F(Buffers, ThousandsOfChannelsLeaveNoDescriptorBehind) {
  in_child([&] {
    const auto use_one = [] {
      evring::Channel channel({.slot_bytes = 64});
      put(channel, "a");
      get(channel);
    };
    use_one();
    const std::ptrdiff_t own = descriptor_count(getpid());
    const std::ptrdiff_t daemons = descriptor_count(daemon_.pid());
    for (int i = 0; i < 2500; ++i) {
      use_one();
    }
    EXPECT_TRUE(eventually([&] {
      return descriptor_count(getpid()) <= own && descriptor_count(daemon_.pid()) <= daemons;
    }));
  });
}

}  // namespace
}  // namespace evring::test
