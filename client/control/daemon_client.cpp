#include "client/control/daemon_client.hpp"

#include <poll.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "base/interruption.hpp"
#include "base/text.hpp"
#include "client/control/grpc_call.hpp"
#include "client/control/wire.hpp"

namespace evring::client {
namespace {

using namespace std::chrono_literals;
using base::Code;
using base::Deadline;
using base::fail;

constexpr auto kLongCall = 20s;

void require_sensible(bool holds, std::string_view reply) {
  if (!holds) {
    fail(Code::kUnavailable, "the daemon's ", reply, " makes no sense");
  }
}

struct DescriptorReply {
  std::optional<base::Error> refusal;
  base::UniqueFd fd;
  std::uint64_t bytes = 0;  // These two are for memory.
  shm::DeviceId device{};
};

void ask(const base::Connection& connection, const shm::ArenaId& id, std::uint32_t client,
         int offered) {
  auto request = wire::empty<wire::DescriptorRequest>();
  request.arena_id = wire::borrow(id);
  request.client = client;
  base::send_packet(connection.fd(), wire::pack(request), offered);
}

void ask(const base::Connection& connection, const shm::MemoryPart& part, int offered) {
  const shm::HandleBytes anchor = shm::encode(part.anchor);
  auto memory = wire::empty<wire::Memory>();
  memory.anchor = wire::borrow(anchor);
  memory.index = part.index;
  memory.version = part.version;
  memory.size = part.bytes;
  memory.device_kind = part.device.kind;
  memory.device_uuid_first = part.device.uuid[0];
  memory.device_uuid_second = part.device.uuid[1];
  auto request = wire::empty<wire::DescriptorRequest>();
  request.memory = &memory;
  base::send_packet(connection.fd(), wire::pack(request), offered);
}

DescriptorReply await_reply(const base::Connection& connection, Deadline deadline) {
  while (base::wait_for(connection.fd(), POLLIN, deadline)) {
    if (std::optional<base::Packet> packet = base::receive_packet(connection.fd())) {
      const auto reply = wire::unpack<wire::DescriptorResponse>(packet->bytes);
      if (reply->status != 0) {
        return {
            base::Error(base::code_numbered(reply->status), base::make_plain(reply->message, 1024)),
            {}};
      }
      if (const wire::Memory* memory = reply->memory) {
        return {std::nullopt,
                std::move(packet->fd),
                memory->size,
                {memory->device_kind, {memory->device_uuid_first, memory->device_uuid_second}}};
      }
      return {std::nullopt, std::move(packet->fd)};
    }
  }
  fail(Code::kUnavailable, "the daemon is silent");
}

DescriptorReply await_consent(const base::Connection& connection, Deadline deadline) {
  DescriptorReply reply = await_reply(connection, deadline);
  if (reply.refusal) {
    throw base::Error(*reply.refusal);
  }
  return reply;
}

}  // namespace

// Returns `attempt(deadline)`.
auto DaemonClient::with_retries(const auto& attempt) {
  Deadline deadline = Deadline::after(timeout_);
  pid_t daemon = endpoint_.last_daemon();
  bool is_extended = false;
  for (base::Nanos pause = 1ms;; pause = std::min<base::Nanos>(2 * pause, 50ms)) {
    try {
      return attempt(deadline);
    } catch (const base::Error& error) {
      if (!may_pass(error)) {
        throw;
      }
      if (daemon == 0) {
        daemon = endpoint_.last_daemon();  // This was the process's first connection.
      }
      if (deadline.left() <= pause) {
        if (std::exchange(is_extended, true) || !endpoint_.has_replaced(daemon)) {
          fail(Code::kUnavailable, "no answer from ", endpoint_.socket(), " within ",
               base::seconds_text(timeout_), ": ", error.what());
        }
        deadline = Deadline::after(timeout_);  // The time went on one that had been suspended.
      }
    }
    std::this_thread::sleep_for(pause);
  }
}

bool DaemonClient::may_pass(const base::Error& error) const noexcept {
  // With no socket and no daemon ever seen, the path is simply wrong.
  if (const auto* absent = dynamic_cast<const base::NoListener*>(&error)) {
    return absent->socket_exists() || has_connected_.load() || endpoint_.is_embedded();
  }
  return error.code() == Code::kUnavailable && dynamic_cast<const CannotStart*>(&error) == nullptr;
}

std::string DaemonClient::call(std::string_view method, const std::string& request,
                               Deadline deadline, base::Interruption* interruption) {
  const base::Connection connection = endpoint_.connect_for_grpc(deadline);
  has_connected_.store(true);
  return grpc_call(connection, base::concat("/evring.internal.v1.ClientService/", method), request,
                   deadline, interruption);
}

base::UniqueFd DaemonClient::fetch(const shm::ArenaId& id, std::uint32_t client,
                                   Deadline deadline) {
  const base::Connection connection = endpoint_.connect_for_descriptors(deadline);
  ask(connection, id, client, -1);
  DescriptorReply reply = await_consent(connection, deadline);
  require_sensible(static_cast<bool>(reply.fd), "DescriptorResponse");
  return std::move(reply.fd);
}

DaemonClient::Admission DaemonClient::attach(const std::optional<shm::ArenaId>& id) {
  const std::string version = EVRING_VERSION_TEXT;
  auto request = wire::empty<wire::AttachRequest>();
  request.arena_id = id ? wire::borrow(*id) : ProtobufCBinaryData{};
  request.library_version = wire::borrow(version);
  request.layout_version = shm::kLayoutVersion;
  request.features = shm::kKnownFeatures;
  return with_retries([&](Deadline deadline) {
    const auto reply =
        wire::unpack<wire::AttachResponse>(call("Attach", wire::pack(request), deadline));
    shm::ArenaId granted{};
    require_sensible(reply->arena_id.len == sizeof granted, "AttachResponse");
    std::memcpy(granted.data(), reply->arena_id.data, sizeof granted);
    shm::Arena arena(fetch(granted, reply->client, deadline));
    require_sensible(
        arena.id() == id.value_or(granted) && reply->client < arena.geometry().clients.count,
        "AttachResponse");
    return Admission{std::move(arena), reply->client, reply->ticket};
  });
}

std::vector<std::uint32_t> DaemonClient::lease(const shm::Arena& arena, std::uint32_t client,
                                               shm::Resource resource, std::uint32_t blocks) {
  auto request = wire::empty<wire::LeaseRequest>();
  request.arena_id = wire::borrow(arena.id());
  request.client = client;
  request.resource = static_cast<std::uint32_t>(resource);
  request.blocks = blocks;
  return with_retries([&](Deadline deadline) {
    const auto reply =
        wire::unpack<wire::LeaseResponse>(call("Lease", wire::pack(request), deadline));
    std::vector<std::uint32_t> granted(reply->blocks, reply->blocks + reply->n_blocks);
    require_sensible(!granted.empty() && std::ranges::max(granted) < arena.block_count(resource),
                     "LeaseResponse");
    return granted;
  });
}

void DaemonClient::bind_name(const std::string& name, const shm::Handle& handle) {
  const shm::HandleBytes bytes = shm::encode(handle);
  auto request = wire::empty<wire::BindNameRequest>();
  request.name = wire::borrow(name);
  request.handle = wire::borrow(bytes);
  with_retries([&](Deadline deadline) { return call("BindName", wire::pack(request), deadline); });
}

shm::Handle DaemonClient::resolve_name(const std::string& name, Deadline appears_by,
                                       const shm::ProcessInfo& waiter) {
  auto request = wire::empty<wire::ResolveNameRequest>();
  request.name = wire::borrow(name);
  request.pid = waiter.pid;
  request.command = wire::borrow(waiter.command);
  request.label = wire::borrow(waiter.label);
  const base::Instant start = base::Clock::now();
  base::Interruption interruption(start);
  const auto wait_at_most = [&](base::Nanos longest, Deadline deadline) {
    const base::Nanos left = appears_by.left();
    request.timeout_ns = std::min(left, longest).count();
    request.waited_ns = base::Nanos(base::Clock::now() - start).count();
    request.goes_on = longest < left ? 1 : 0;
    const auto reply = wire::unpack<wire::ResolveNameResponse>(
        call("ResolveName", wire::pack(request), deadline, &interruption));
    return shm::decode(wire::bytes_of(reply->handle));
  };
  // Long calls cost the daemon little, and the short ones between them notice if it is silent.
  for (bool is_short = true;; is_short = !is_short) {
    try {
      if (is_short) {
        return with_retries(
            [&](Deadline deadline) { return wait_at_most(deadline.left() / 4, deadline); });
      }
      const base::Nanos longest = std::min<base::Nanos>(appears_by.left(), kLongCall);
      return wait_at_most(kLongCall, Deadline::after(longest + 1s));
    } catch (const base::Error& error) {
      if (error.code() == Code::kTimeout) {  // It was interrupted.
        fail(Code::kNotFound, "no event, buffer or channel is named \"", name, "\"");
      }
      if (error.code() == Code::kNotFound ? appears_by.passed() : is_short || !may_pass(error)) {
        throw;
      }
    }
  }
}

std::vector<std::string> DaemonClient::list_names(const std::string& prefix) {
  auto request = wire::empty<wire::ListNamesRequest>();
  request.prefix = wire::borrow(prefix);
  std::vector<std::string> names;
  std::unique_ptr<wire::ListNamesResponse, wire::Free> page;
  do {
    page = with_retries([&](Deadline deadline) {
      return wire::unpack<wire::ListNamesResponse>(
          call("ListNames", wire::pack(request), deadline));
    });
    names.insert(names.end(), page->names, page->names + page->n_names);
    request.arena_id = page->arena_id;
    request.ring = page->ring;
  } while (page->arena_id.len != 0);
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

void DaemonClient::deposit(const HeldMemory& memory) {
  with_retries([&](Deadline deadline) {
    const base::Connection connection = endpoint_.connect_for_descriptors(deadline);
    offer(connection, memory);
    await_consent(connection, deadline);
  });
}

HeldMemory DaemonClient::fetch_memory(const shm::MemoryPart& wanted) {
  return with_retries([&](Deadline deadline) {
    const base::Connection connection = endpoint_.connect_for_descriptors(deadline);
    ask(connection, wanted, -1);
    DescriptorReply reply = await_consent(connection, deadline);
    if (!reply.fd) {
      fail(Code::kQuotaExceeded,
           "the process has no descriptor left for a buffer; see `ulimit -n`");
    }
    return HeldMemory{{wanted.anchor, wanted.index, wanted.version, reply.bytes, reply.device},
                      std::move(reply.fd)};
  });
}

void DaemonClient::offer(const base::Connection& link, const HeldMemory& memory) {
  ask(link, memory.part, memory.fd.get());
}

base::Connection DaemonClient::open_link() {
  return endpoint_.connect_for_descriptors(Deadline::after(timeout_));
}

void DaemonClient::offer(const base::Connection& link, const shm::Arena& arena,
                         std::uint32_t client) {
  ask(link, arena.id(), client, arena.fd());
}

std::optional<base::Error> DaemonClient::refusal_of_offer(const base::Connection& link) {
  return await_reply(link, Deadline::after({})).refusal;
}

}  // namespace evring::client
