#include "daemon/server/descriptor_service.hpp"

#include <fcntl.h>

#include "base/unix_socket.hpp"
#include "daemon/events/buffers.hpp"
#include "daemon/os/interruptible_close.hpp"
#include "daemon/server/messages.hpp"
#include "evring/internal/v1/client_service.pb.h"

namespace evring::daemon {
namespace {

namespace wire = internal::v1;
using base::Code;

struct Delivery {
  base::Packet packet;
  bool had_stray_descriptor;
};

// Receives a packet, and closes its descriptor unless that is shared memory. Any other kind could
// block the domain's thread when it is later examined or closed.
std::optional<Delivery> take_delivery(int socket) {
  const InterruptibleClose interruptible;
  std::optional<base::Packet> packet = base::receive_packet(socket);
  if (!packet) {
    return std::nullopt;
  }
  const bool is_stray = packet->fd && fcntl(packet->fd.get(), F_GET_SEALS) < 0 &&
                        !is_gpu_descriptor(packet->fd.get());
  if (is_stray) {
    packet->fd.reset();
  }
  return Delivery{std::move(*packet), is_stray};
}

void note_fetch(DescriptorSession& session) {
  if (std::exchange(session.has_fetched, true)) {
    base::fail(Code::kQuotaExceeded, "a connection can fetch one arena or buffer");
  }
}

// These two return the descriptor to send back, or -1.
int handle_memory(const wire::Memory& memory, Delivery delivery, DescriptorSession& session,
                  Domain& domain, wire::DescriptorResponse& response) {
  const shm::MemoryPart part{
      shm::decode(std::as_bytes(std::span(memory.anchor()))),
      memory.index(),
      memory.version(),
      memory.size(),
      {memory.device_kind(), {memory.device_uuid_first(), memory.device_uuid_second()}}};
  if (delivery.had_stray_descriptor) {
    base::fail(Code::kInvalidArgument,
               "the descriptor is not shared memory: it is neither a sealed memfd nor a GPU's");
  }
  if (delivery.packet.fd) {
    keep_memory(domain.environment(), domain.arenas(), {part, std::move(delivery.packet.fd)});
    return -1;
  }
  note_fetch(session);
  const auto& [kept, fd] = find_memory(domain.environment(), domain.arenas(), part);
  wire::Memory& found = *response.mutable_memory();
  found.set_size(kept.bytes);
  found.set_device_kind(kept.device.kind);
  found.set_device_uuid_first(kept.device.uuid[0]);
  found.set_device_uuid_second(kept.device.uuid[1]);
  return fd.get();
}

int handle_request(Delivery delivery, DescriptorSession& session, Domain& domain,
                   wire::DescriptorResponse& response) {
  base::Packet& packet = delivery.packet;
  wire::DescriptorRequest request;
  if (!request.ParseFromString(packet.bytes)) {
    base::fail(Code::kInvalidArgument, "the packet is not a DescriptorRequest");
  }
  if (request.has_memory()) {
    return handle_memory(request.memory(), std::move(delivery), session, domain, response);
  }
  if (packet.fd || delivery.had_stray_descriptor) {
    try {
      if (delivery.had_stray_descriptor) {
        base::fail(Code::kInvalidArgument,
                   "the descriptor is not a usable arena: it is not a sealed memfd");
      }
      Domain::correct_pid(domain.adopt(std::move(packet.fd)), request.client(), session.peer);
    } catch (const base::Error& error) {
      domain.log().write(Severity::kWarning, base::concat("refused an arena from pid ",
                                                          session.peer, ": ", error.what()));
      throw;
    }
    return -1;
  }
  note_fetch(session);
  HostedArena& arena = domain.arenas().require(arena_id_of(request.arena_id()));
  if (!arena.clients.is_alive(request.client())) {
    Domain::correct_pid(arena, request.client(), session.peer);
  }
  return arena.memory->fd();
}

std::string response_for(const base::Error& error) {
  wire::DescriptorResponse response;
  response.set_status(static_cast<std::uint32_t>(error.code()));
  response.set_message(error.what());
  return response.SerializeAsString();
}

}  // namespace

bool serve_descriptor_request(int socket, DescriptorSession& session, Domain& domain) {
  try {
    if (std::optional<Delivery> delivery = take_delivery(socket)) {
      std::string response;
      int fd = -1;
      try {
        wire::DescriptorResponse success;
        fd = handle_request(std::move(*delivery), session, domain, success);
        response = success.SerializeAsString();
      } catch (const base::Error& error) {
        response = response_for(error);
      }
      base::send_packet(socket, response, fd);
    }
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void refuse_descriptor_request(int socket, const base::Error& error) noexcept {
  try {
    base::send_packet(socket, response_for(error));
  } catch (const std::exception&) {
    return;  // The caller has left.
  }
}

}  // namespace evring::daemon
