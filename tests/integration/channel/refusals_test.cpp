// Bad input, limits, and descriptors that are not what they claim.
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "evring/internal/v1/client_service.pb.h"
#include "shm/sealed_file.hpp"
#include "tests/integration/channel/fixture.hpp"

namespace evring::test {
namespace {

using Refusals = WithChannels;

TEST_F(Refusals, NameTheSizeOrTheKindThatIsWrong) {
  in_child([] {
    using evring::Channel;
    EXPECT_REFUSED(Buffer(0), EVRING_INVALID_ARGUMENT, "not 0");
    EXPECT_REFUSED(Buffer(UINT64_MAX), EVRING_INVALID_ARGUMENT, "1099511627776 bytes");
    EXPECT_REFUSED(Buffer(std::uint64_t{1} << 40), EVRING_QUOTA_EXCEEDED, "the machine's");
    EXPECT_REFUSED(Channel({.slots = 0, .slot_bytes = 1}), EVRING_INVALID_ARGUMENT,
                   "1 to 1024 slots");
    EXPECT_REFUSED(Channel({.slots = 1025, .slot_bytes = 1}), EVRING_INVALID_ARGUMENT, "not 1025");
    EXPECT_REFUSED(Channel({.slot_bytes = 0}), EVRING_INVALID_ARGUMENT, "not 0");
    EXPECT_REFUSED(Channel({.slot_bytes = UINT64_MAX / 2}), EVRING_INVALID_ARGUMENT,
                   "each of 4 slots");
    EXPECT_REFUSED(Channel({.slot_bytes = 1, .mode = evring_channel_mode{3}}),
                   EVRING_INVALID_ARGUMENT, "mode");
    EXPECT_REFUSED(Channel({.slot_bytes = 1, .name = ""}), EVRING_INVALID_ARGUMENT, "name");

    Channel channel = make_channel();
    const Buffer buffer(1);
    const Event event;
    EXPECT_REFUSED(make_channel(), EVRING_ALREADY_EXISTS, "\"c\"");
    EXPECT_REFUSED(Buffer::open("c"), EVRING_INVALID_ARGUMENT, "a channel, not a buffer");
    EXPECT_REFUSED(Channel::from_ipc_handle(buffer.ipc_handle()), EVRING_INVALID_ARGUMENT,
                   "a buffer, not a channel");
    EXPECT_REFUSED(Channel::from_ipc_handle(event.ipc_handle()), EVRING_INVALID_ARGUMENT,
                   "an event, not");
    EXPECT_REFUSED(channel.read(kHost, {-1s}), EVRING_INVALID_ARGUMENT, "negative");
    EXPECT_REFUSED(channel.expect_producer(-1), EVRING_INVALID_ARGUMENT, "pid");
    channel.close();
    EXPECT_REFUSED(channel.write(kHost), EVRING_INVALID_ARGUMENT, "closed");
  });
  EXPECT_TRUE(has_no_buffer_soon());
}

TEST(BufferLimits, RefuseOnlyWhatIsBeyondThemAndOnlyForAsLongAsItIs) {
  const Daemon daemon({.config = "[limits]\nbuffers_per_domain = 3\nbuffer_mib_per_domain = 8\n"});
  in_child([] {
    EXPECT_REFUSED(Buffer((8 << 20) + 1), EVRING_QUOTA_EXCEEDED, "buffer_mib_per_domain");
    std::vector<Buffer> held;
    held.reserve(3);
    for (int i = 0; i < 3; ++i) {
      held.emplace_back(1);
    }
    EXPECT_REFUSED(Buffer(1), EVRING_QUOTA_EXCEEDED, "buffers_per_domain");
    held.clear();
    EXPECT_NO_THROW(Buffer(8 << 20));
  });
}

// Offers the descriptor as part 1 of the buffer, and returns the daemon's complaint.
std::string offer(const Daemon& daemon, const Handle& anchor, int fd,
                  std::uint32_t device_kind = 0) {
  internal::v1::DescriptorRequest request;
  internal::v1::Memory& memory = *request.mutable_memory();
  memory.set_anchor(anchor.native.bytes, sizeof anchor.native.bytes);
  memory.set_index(1);
  memory.set_size(4096);
  memory.set_device_kind(device_kind);
  const base::Connection connection =
      base::connect_to(base::descriptor_socket_of(daemon.socket()), SOCK_SEQPACKET);
  base::send_packet(connection.fd(), request.SerializeAsString(), fd);
  EXPECT_TRUE(base::wait_for(connection.fd(), POLLIN, base::Deadline::after(kPatience)));
  internal::v1::DescriptorResponse response;
  response.ParseFromString(base::receive_packet(connection.fd()).value().bytes);
  return response.message();
}

TEST_F(Refusals, ADescriptorMustBeWhatItClaimsAndBelongToAnOpenBuffer) {
  in_child([&] {
    const Buffer buffer(1);
    const Handle anchor = buffer.ipc_handle();
    const auto says = [](const std::string& message, const char* words) {
      return testing::AssertionResult(message.find(words) != std::string::npos) << message;
    };
    const base::UniqueFd device(open("/dev/null", O_RDWR));
    const base::UniqueFd unsealed(memfd_create("test", MFD_ALLOW_SEALING));
    const base::UniqueFd small = shm::create_sealed_file("test", 4095);
    const base::UniqueFd proper = shm::create_sealed_file("test", 4096);
    for (const std::uint32_t kind : {EVRING_BACKEND_NONE, EVRING_BACKEND_CUDA}) {
      EXPECT_TRUE(says(offer(daemon_, anchor, device.get(), kind), "neither a sealed memfd nor"));
      EXPECT_TRUE(says(offer(daemon_, anchor, unsealed.get(), kind), "not a sealed memfd"));
      EXPECT_TRUE(says(offer(daemon_, anchor, small.get(), kind), "smaller than it claims"));
    }
    EXPECT_TRUE(says(offer(daemon_, Event().ipc_handle(), proper.get()), "no buffer or channel"));
    EXPECT_EQ(domain_status(daemon_).buffers(), 1);
    EXPECT_EQ(offer(daemon_, anchor, proper.get()), "");
  });
  EXPECT_TRUE(has_no_buffer_soon());
}

TEST_F(Refusals, AnotherDaemonsHandleIsOfNoUse) {
  Child holder([](test::Channel& parent) {
    const evring::Channel channel = make_channel();
    parent.send(channel.ipc_handle());
    sleep_until_killed();
  });
  const auto handle = holder.receive<Handle>();
  const Daemon other;
  in_child([&] {
    EXPECT_REFUSED(evring::Channel::from_ipc_handle(handle), EVRING_WRONG_DOMAIN, "arena");
  });
}

}  // namespace
}  // namespace evring::test
