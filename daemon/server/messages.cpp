#include "daemon/server/messages.hpp"

#include <array>
#include <cstring>

#include "base/text.hpp"

namespace evring::daemon {
namespace {

using base::Code;
using base::fail;

v1::Event::State state_of(const EventView& event) noexcept {
  if (event.finished) {
    return v1::Event::FINISHED;
  }
  if (event.failure) {
    return v1::Event::BROKEN;
  }
  return event.latest_is_pending ? v1::Event::PENDING : v1::Event::COMPLETED;
}

v1::Wait::Kind kind_of(WaitKind kind) noexcept {
  constexpr std::array kKinds = {v1::Wait::HOST, v1::Wait::STREAM, v1::Wait::CALL, v1::Wait::NAME};
  return kKinds[static_cast<std::size_t>(kind)];
}

v1::Wait::Role role_of(Role role) noexcept {
  constexpr std::array kRoles = {v1::Wait::RECORDER, v1::Wait::PRODUCER, v1::Wait::HOLDER,
                                 v1::Wait::WRITER, v1::Wait::KEEPS_SLOT};
  return kRoles[static_cast<std::size_t>(role)];
}

void set_duration(google::protobuf::Duration& message, base::Nanos span) {
  const timespec parts = base::to_timespec(span);
  message.set_seconds(parts.tv_sec);
  message.set_nanos(static_cast<std::int32_t>(parts.tv_nsec));
}

}  // namespace

base::Nanos span_of(const google::protobuf::Duration& duration, std::string_view what) {
  const std::chrono::seconds seconds(duration.seconds());
  const base::Nanos nanos(duration.nanos());
  if (seconds.count() < 0 || nanos.count() < 0) {
    fail(Code::kInvalidArgument, "the ", what, " is negative");
  }
  return seconds < std::chrono::years(100) ? seconds + nanos : base::Nanos::max();
}

base::Nanos timeout_of(const v1::WaitEventRequest& request) {
  return request.has_timeout() ? span_of(request.timeout(), "timeout") : base::Nanos::max();
}

shm::ArenaId arena_id_of(std::string_view bytes) {
  shm::ArenaId id{};
  if (bytes.size() != sizeof id) {
    fail(Code::kInvalidArgument, "an arena id has ", sizeof id, " bytes, not ", bytes.size());
  }
  std::memcpy(id.data(), bytes.data(), sizeof id);
  return id;
}

std::string to_bytes(const shm::ArenaId& id) {
  return {reinterpret_cast<const char*>(id.data()), sizeof id};
}

// The arena id and the index in hex, then the domain.
PageToken parse_page_token(std::string_view text) {
  PageToken token;
  const auto take = [&text](auto& field) {
    const bool valid = base::from_hex(text.substr(0, 2 * sizeof field),
                                      std::as_writable_bytes(std::span(&field, 1)));
    if (!valid) {
      fail(Code::kInvalidArgument, "the page token is not one that a list returned");
    }
    text.remove_prefix(2 * sizeof field);
  };
  if (!text.empty()) {
    take(token.cursor.arena);
    take(token.cursor.index);
    token.domain = text;
  }
  return token;
}

std::string to_text(const PageToken& token) {
  return shm::to_text(token.cursor.arena) +
         base::to_hex(std::as_bytes(std::span(&token.cursor.index, 1))) + token.domain;
}

void fill(v1::Process& message, const shm::ProcessInfo& process) {
  message.set_pid(process.pid);
  message.set_command(process.command);
  message.set_label(process.label);
  message.set_host(process.host);
}

void fill(v1::Failure& message, const shm::Report& report) {
  message.set_cause(base::name_of(report.cause));
  message.set_reason(report.reason);
  fill(*message.mutable_culprit(), report.culprit);
}

void fill(v1::Event& message, const EventView& event, const std::string& domain) {
  message.set_name(event.name);
  message.set_handle(shm::encode_text(event.handle));
  message.set_domain(domain);
  message.set_state(state_of(event));
  message.set_sequence(event.sequence);
  message.set_pending_records(event.pending);
  message.set_holders(event.holders);
  message.set_producers(event.producers);
  message.set_kept(event.kept);
  message.set_group(event.labels.group);
  message.set_label(event.labels.label);
  message.set_creator_pid(event.creator_pid);
  if (event.device) {
    message.set_device(shm::describe(*event.device));
  }
  if (event.failure) {
    fill(*message.mutable_failure(), *event.failure);
  }
  if (event.origin) {
    message.set_host(event.origin->process.host);
  }
  message.set_memory_bytes(event.memory_bytes);
  if (event.channel) {
    const ChannelView& view = *event.channel;
    const auto count = [&](shm::Side side) {
      return static_cast<std::uint32_t>(
          std::ranges::count(view.members, side, &ChannelView::Member::side));
    };
    v1::Channel& channel = *message.mutable_channel();
    channel.set_mode(static_cast<v1::Channel::Mode>(static_cast<int>(view.shape.mode) + 1));
    channel.set_slots(view.shape.slots);
    channel.set_slot_bytes(view.shape.slot_bytes);
    channel.set_sequence(view.sequence);
    channel.set_messages(view.messages);
    channel.set_writers(count(shm::kWriters));
    channel.set_readers(count(shm::kReaders));
  }
}

void fill(v1::Client& message, const ClientView& client, const std::string& domain) {
  message.set_id(client.id);
  message.set_domain(domain);
  fill(*message.mutable_process(), client.process);
  message.set_state(client.is_alive ? v1::Client::UNKNOWN : v1::Client::DEAD);
  set_duration(*message.mutable_age(), client.age);
  message.set_pid_namespace(client.pid_namespace);
  message.set_keeper_thread(client.keeper_thread);
  message.set_unshown_waits(client.unshown_waits);
  if (client.activity) {
    v1::Client::Activity& activity = *message.mutable_activity();
    activity.set_held_events(client.activity->held_events);
    activity.set_produced_events(client.activity->produced_events);
    activity.set_owed_events(client.activity->owed_events);
    activity.set_waits(client.activity->waits);
  }
}

void fill(v1::Wait& message, const WaitView& wait, const std::string& domain) {
  message.set_kind(kind_of(wait.kind));
  set_duration(*message.mutable_waited(), wait.waited);
  message.set_one_of_several(wait.is_one_of_several);
  if (wait.kind == WaitKind::kCall || wait.kind == WaitKind::kName) {
    fill(*message.mutable_waiter()->mutable_process(), wait.waiter.process);
  } else {
    fill(*message.mutable_waiter(), wait.waiter, domain);
  }
  if (wait.kind == WaitKind::kName) {
    message.mutable_event()->set_name(wait.event.name);
    message.mutable_event()->set_domain(domain);
    return;
  }
  fill(*message.mutable_event(), wait.event, domain);
  message.set_sequence(wait.sequence);
  if (wait.breaks_in) {
    set_duration(*message.mutable_breaks_in(), *wait.breaks_in);
  }
  message.set_role(role_of(wait.role));
  for (const ClientView& client : wait.owed_by) {
    fill(*message.add_owed_by(), client, domain);
  }
  message.set_owed_by_others(static_cast<std::uint32_t>(wait.owed_by_others));
}

void fill(v1::AbortClientsResponse& message, const AbortResult& broken, const std::string& domain) {
  for (const EventView& event : broken.events) {
    fill(*message.add_events(), event, domain);
  }
  message.set_other_events(broken.others);
  for (const ClientView& client : broken.incomplete) {
    fill(*message.add_incomplete(), client, domain);
  }
}

void fill(v1::Record& message, const RecordState& record) {
  message.set_sequence(record.sequence);
  message.set_state(record.completed ? v1::Record::COMPLETED : v1::Record::PENDING);
}

void fill(v1::DomainStatus& message, const DomainStatus& status,
          const DomainEnvironment& environment) {
  message.set_name(environment.domain);
  message.set_arenas(status.arenas);
  message.set_clients(status.clients);
  message.set_max_clients(environment.limits.clients_per_domain);
  message.set_events(status.events);
  message.set_max_events(environment.limits.events_per_domain);
  message.set_names(status.names);
  message.set_leased_rings(status.leased_rings);
  message.set_retired_rings(status.retired_rings);
  message.set_memory_bytes(status.memory_bytes);
  message.set_waits(status.waits);
  message.set_max_waits(environment.limits.waits_per_domain);
  message.set_pending_records(status.pending_records);
  message.set_channels(status.buffers.channels);
  message.set_buffers(status.buffers.descriptors);
  message.set_max_buffers(environment.limits.buffers_per_domain);
  message.set_buffer_bytes(status.buffers.bytes);
  message.set_max_buffer_bytes(std::uint64_t{environment.limits.buffer_mib_per_domain} << 20);
  message.set_recorders(status.recorders);
  message.set_max_recorders(entries_allowed(environment.limits, shm::Resource::kLedgers));
  message.set_wait_entries(status.wait_entries);
  message.set_max_wait_entries(entries_allowed(environment.limits, shm::Resource::kWaiters));
}

}  // namespace evring::daemon
