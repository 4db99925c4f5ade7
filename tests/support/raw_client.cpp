#include "tests/support/raw_client.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "base/socket_files.hpp"
#include "base/unix_socket.hpp"
#include "client/control/grpc_call.hpp"
#include "tests/support/posix.hpp"
#include "tests/support/wait.hpp"

namespace evring::test {
namespace {

namespace wire = internal::v1;

base::UniqueFd ask(const std::string& socket, const wire::DescriptorRequest& request, int fd) {
  const auto connection = base::connect_to(base::descriptor_socket_of(socket), SOCK_SEQPACKET);
  base::send_packet(connection.fd(), request.SerializeAsString(), fd);
  if (!base::wait_for(connection.fd(), POLLIN, base::Deadline::after(kHangGuard))) {
    throw std::runtime_error("the descriptor socket is silent");
  }
  base::Packet packet = base::receive_packet(connection.fd()).value();
  wire::DescriptorResponse response;
  if (!response.ParseFromString(packet.bytes) || response.status() != 0) {
    base::fail(base::code_numbered(response.status()), response.message());
  }
  return std::move(packet.fd);
}

std::uint64_t end_of(const shm::Table& table) {
  return table.offset + std::uint64_t{table.stride} * table.count;
}

std::string big_endian(std::size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) {
    text += static_cast<char>(value >> (8 * bytes));
  }
  return text;
}

std::string frame(int type, int flags, std::uint32_t stream, const std::string& payload) {
  return big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flags, 1) +
         big_endian(stream, 4) + payload;
}

}  // namespace

std::string call_internal(const std::string& socket, std::string_view method,
                          std::string_view request) {
  return client::grpc_call(socket, base::concat("/evring.internal.v1.ClientService/", method),
                           request, base::Deadline::after(kHangGuard));
}

wire::AttachRequest attach_request() {
  wire::AttachRequest request;
  request.set_library_version(EVRING_VERSION_TEXT);
  request.set_layout_version(shm::kLayoutVersion);
  request.set_features(shm::kKnownFeatures);
  return request;
}

shm::Arena fetch_arena(const std::string& socket) {
  wire::AttachResponse admission;
  admission.ParseFromString(call_internal(socket, "Attach", attach_request().SerializeAsString()));
  wire::DescriptorRequest request;
  request.set_arena_id(admission.arena_id());
  return shm::Arena(ask(socket, request, -1));
}

shm::Arena fetch_arena(const std::string& socket, const shm::ArenaId& id) {
  wire::DescriptorRequest request;
  request.set_arena_id(id.data(), sizeof id);
  return shm::Arena(ask(socket, request, -1));
}

void offer_arena(const std::string& socket, int fd) { ask(socket, {}, fd); }

shm::Geometry laid_out(shm::Geometry geometry) {
  constexpr std::uint64_t kPage = std::uint64_t{64} * 1024;
  std::uint64_t end = sizeof(shm::Header);
  const auto place = [&end](shm::Table& table) {
    table.offset = (end + kPage - 1) / kPage * kPage;
    end = end_of(table);
  };
  place(geometry.clients);
  std::ranges::for_each(geometry.blocks, place);
  std::ranges::for_each(geometry.entries, place);
  place(geometry.journal);
  place(geometry.notes);
  place(geometry.stamps);
  place(geometry.losses);
  geometry.inboxes = {};
  return geometry;
}

base::UniqueFd forge_arena(const shm::Geometry& geometry, bool sealed) {
  base::UniqueFd fd(checked(memfd_create("forged", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd"));
  checked(ftruncate(fd.get(), static_cast<off_t>(
                                  std::max(end_of(geometry.losses), end_of(geometry.inboxes)))),
          "ftruncate");
  checked(pwrite(fd.get(), &geometry, sizeof geometry, 0), "pwrite");
  if (sealed) {
    checked(fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
  }
  return fd;
}

namespace http2 {

constexpr int kData = 0;
constexpr int kHeaders = 1;
constexpr int kSettings = 4;
constexpr int kEndStream = 1;
constexpr int kEndHeaders = 4;

std::string settings() { return frame(kSettings, 0, 0, ""); }

std::string headers(std::uint32_t stream, Fields fields, bool is_last) {
  std::string block;
  for (const auto& [name, value] : fields) {
    block += base::concat(big_endian(name.size(), 2), name, big_endian(value.size(), 1), value);
  }
  return frame(kHeaders, kEndHeaders | (is_last ? kEndStream : 0), stream, block);
}

std::string message(std::uint32_t stream, std::string_view bytes, bool is_last) {
  return frame(kData, is_last ? kEndStream : 0, stream,
               base::concat(big_endian(bytes.size(), 5), bytes));
}

std::string request(std::uint32_t stream, std::string_view path, std::string_view bytes) {
  return headers(stream,
                 {{":method", "POST"},
                  {":scheme", "http"},
                  {":path", path},
                  {":authority", "localhost"},
                  {"content-type", "application/grpc"},
                  {"te", "trailers"}},
                 false) +
         message(stream, bytes, true);
}

}  // namespace http2
}  // namespace evring::test
