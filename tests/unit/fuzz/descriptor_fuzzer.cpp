// The input is a series of packets on the descriptor socket: a byte that says which descriptors go
// with it, then the packet with its length.
#include <fcntl.h>
#include <google/protobuf/stubs/logging.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "base/unix_socket.hpp"
#include "daemon/server/descriptor_service.hpp"
#include "evring/internal/v1/client_service.pb.h"
#include "tests/unit/fuzz/rig.hpp"

namespace evring::fuzz {
namespace {

namespace wire = internal::v1;

// Two bits for each of up to four descriptors.
enum Kind : std::uint8_t { kNone, kSample, kAltered, kNoArena };

base::UniqueFd descriptor_of(Kind kind, Input& input) {
  if (kind == kNoArena) {
    return base::UniqueFd(open("/dev/null", O_RDWR));
  }
  Image image = sample_arena();
  if (kind == kAltered) {
    image.push_back({input.take<std::uint8_t>(), input.take<std::uint64_t>()});  // In the header.
  }
  return file_of(image);
}

void send_raw(int socket, std::string bytes, const std::vector<base::UniqueFd>& fds) {
  static_assert(sizeof(base::UniqueFd) == sizeof(int));
  alignas(cmsghdr) std::array<char, CMSG_SPACE(4 * sizeof(int))> buffer{};
  iovec data{bytes.data(), bytes.size()};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  if (!fds.empty()) {
    message.msg_control = buffer.data();
    message.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
    cmsghdr* control = CMSG_FIRSTHDR(&message);
    *control = {CMSG_LEN(fds.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    for (std::size_t i = 0; i < fds.size(); ++i) {
      const int fd = fds[i].get();
      std::memcpy(CMSG_DATA(control) + i * sizeof fd, &fd, sizeof fd);
    }
  }
  base::checked(sendmsg(socket, &message, 0), "sendmsg");
}

bool converse(Input& input) {
  std::array<int, 2> ends{};
  base::checked(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), "socketpair");
  const base::UniqueFd client(ends[0]);
  const base::UniqueFd server(ends[1]);
  Rig rig;
  daemon::DescriptorSession session{.peer = 7};
  bool accepted = true;
  int fetched = 0;
  while (!input.empty()) {
    std::vector<base::UniqueFd> fds;
    for (unsigned kinds = input.take<std::uint8_t>(); kinds % 4 != kNone; kinds /= 4) {
      fds.push_back(descriptor_of(static_cast<Kind>(kinds % 4), input));
    }
    std::string packet(input.take_text());
    if (packet.size() == 255) {
      packet.resize(2 * base::kMaxPacketBytes);
    }
    send_raw(client.get(), packet, fds);
    if (!daemon::serve_descriptor_request(server.get(), session, rig.domain())) {
      return false;
    }
    const std::optional<base::Packet> answer = base::receive_packet(client.get());
    wire::DescriptorResponse response;
    require(answer && response.ParseFromString(answer->bytes), "each request is answered");
    require_plain(response.message());
    fetched += answer->fd ? 1 : 0;
    require(fetched <= 1, "a connection fetches one descriptor");
    accepted = accepted && response.status() == 0;
    rig.tick(1);
  }
  return accepted;
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

}  // namespace

bool run(Input input) {
  const google::protobuf::LogSilencer quiet;
  const std::ptrdiff_t before = open_descriptors();
  const bool accepted = converse(input);
  require(open_descriptors() == before, "no descriptor leaks");
  return accepted;
}

std::vector<std::string> seeds() {
  wire::DescriptorRequest request;
  request.set_arena_id(put(kSampleId));
  request.set_client(1);
  const std::string packet = put_text("\1" + request.SerializeAsString());
  const std::uint8_t id_word = offsetof(shm::Geometry, id) / sizeof(std::uint64_t);
  return {put(kSample) + packet + put(kNone) + packet,
          put(kSample) + packet + put(kAltered, id_word, std::uint64_t{9}) + packet,
          put(std::uint8_t{kNoArena | kSample << 2}) + packet};
}

}  // namespace evring::fuzz
