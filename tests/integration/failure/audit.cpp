#include "tests/integration/failure/audit.hpp"

#include <poll.h>
#include <sys/stat.h>

#include <stdexcept>
#include <string>

#include "base/socket_files.hpp"
#include "client/control/grpc_call.hpp"
#include "shm/handle.hpp"
#include "shm/tenancy.hpp"

namespace evring::test {

// The daemon looks at its arenas before it serves any call.
void settle(const Daemon& daemon) {
  client::grpc_call(daemon.socket(), "/evring.v1.EventService/GetStatus", "",
                    base::Deadline::after(kHangGuard));
}

shm::Arena fetch_arena(const Daemon& daemon, const Handle& handle) {
  const shm::ArenaId id = shm::decode(handle.bytes()).arena;
  std::string request = "\x0a\x10";  // A DescriptorRequest's field 1, of 16 bytes.
  request.append(reinterpret_cast<const char*>(id.data()), sizeof id);
  const base::Connection connection =
      base::connect_to(base::descriptor_socket_of(daemon.socket()), SOCK_SEQPACKET);
  base::send_packet(connection.fd(), request);
  if (!base::wait_for(connection.fd(), POLLIN, base::Deadline::after(kHangGuard))) {
    throw std::runtime_error("the daemon hangs: it has not sent the arena");
  }
  return shm::Arena(base::receive_packet(connection.fd()).value().fd);
}

shm::RingRef ring_of(const shm::Arena& arena, const Handle& handle) {
  return {arena, shm::decode(handle.bytes()).ring};
}

std::ostream& operator<<(std::ostream& out, const Census& census) {
  return out << census.clients << " clients, " << census.rings << " rings, " << census.strays
             << " strays";
}

Census census_of(const shm::Arena& arena) {
  Census census;
  for (std::uint32_t client = 0; client < arena.geometry().clients.count; ++client) {
    census.clients += arena.client(client).life != 0 ? 1 : 0;
  }
  const std::uint32_t rings = arena.blocks_used(shm::Resource::kRings) * shm::kBlockSize;
  for (std::uint32_t index = 0; index < rings; ++index) {
    const shm::RingRef ring(arena, index);
    census.rings += shm::is_occupied(ring) ? 1 : 0;
    census.strays += ring->daemon_holds != 0 ? 1 : 0;
    census.strays += ring.producers().size() > ring.holders().size() ? 1 : 0;
  }
  for (const shm::Resource resource : shm::kResources) {
    for (std::uint32_t block = 0; block < arena.blocks_used(resource); ++block) {
      const std::uint32_t lessee = arena.block(resource, block).lessee;
      const bool is_clients = lessee != shm::kNoLessee && lessee != shm::kDaemonLessee;
      census.strays += is_clients && arena.client(lessee - 1).life == 0 ? 1 : 0;
    }
  }
  return census;
}

std::int64_t allocated_bytes(const shm::Arena& arena) {
  struct stat file{};
  base::checked(fstat(arena.fd(), &file), "examine the arena");
  return std::int64_t{file.st_blocks} * 512;
}

}  // namespace evring::test
