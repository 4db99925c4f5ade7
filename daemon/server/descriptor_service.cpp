#include "daemon/server/descriptor_service.hpp"

#include <fcntl.h>

#include "base/unix_socket.hpp"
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
  const bool is_stray = packet->fd && fcntl(packet->fd.get(), F_GET_SEALS) < 0;
  if (is_stray) {
    packet->fd.reset();
  }
  return Delivery{std::move(*packet), is_stray};
}

// Returns the descriptor to send back, or -1.
int handle_request(Delivery delivery, DescriptorSession& session, Domain& domain) {
  base::Packet& packet = delivery.packet;
  wire::DescriptorRequest request;
  if (!request.ParseFromString(packet.bytes)) {
    base::fail(Code::kInvalidArgument, "the packet is not a DescriptorRequest");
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
  if (std::exchange(session.has_fetched, true)) {
    base::fail(Code::kQuotaExceeded, "a connection can fetch one arena");
  }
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
      std::string response;  // Empty is DescriptorResponse's form of success.
      int arena = -1;
      try {
        arena = handle_request(std::move(*delivery), session, domain);
      } catch (const base::Error& error) {
        response = response_for(error);
      }
      base::send_packet(socket, response, arena);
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
