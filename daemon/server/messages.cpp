#include "daemon/server/messages.hpp"

#include <unistd.h>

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

}  // namespace

base::Nanos timeout_of(const v1::WaitEventRequest& request) {
  const std::chrono::seconds seconds(request.timeout().seconds());
  const base::Nanos nanos(request.timeout().nanos());
  if (seconds.count() < 0 || nanos.count() < 0) {
    fail(Code::kInvalidArgument, "the timeout is negative");
  }
  return request.has_timeout() && seconds < std::chrono::years(100) ? seconds + nanos
                                                                    : base::Nanos::max();
}

shm::Report report_of(const v1::AbortEventRequest& request) {
  const v1::Process& culprit = request.culprit();
  return {Code::kAborted, request.reason().empty() ? "it was aborted" : request.reason(),
          request.has_culprit()
              ? shm::ProcessInfo{culprit.pid(), culprit.command(), culprit.label()}
              : shm::ProcessInfo{getpid(), "evringd", "AbortEvent"}};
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

// The arena id and the ring in hex, then the domain.
PageToken parse_page_token(std::string_view text) {
  PageToken token;
  const auto take = [&text](auto& field) {
    const bool valid = base::from_hex(text.substr(0, 2 * sizeof field),
                                      std::as_writable_bytes(std::span(&field, 1)));
    if (!valid) {
      fail(Code::kInvalidArgument, "the page token is not one that ListEvents returned");
    }
    text.remove_prefix(2 * sizeof field);
  };
  if (!text.empty()) {
    take(token.cursor.arena);
    take(token.cursor.ring);
    token.domain = text;
  }
  return token;
}

std::string to_text(const PageToken& token) {
  return shm::to_text(token.cursor.arena) +
         base::to_hex(std::as_bytes(std::span(&token.cursor.ring, 1))) + token.domain;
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
    v1::Failure& failure = *message.mutable_failure();
    failure.set_cause(base::name_of(event.failure->cause));
    failure.set_reason(event.failure->reason);
    failure.mutable_culprit()->set_pid(event.failure->culprit.pid);
    failure.mutable_culprit()->set_command(event.failure->culprit.command);
    failure.mutable_culprit()->set_label(event.failure->culprit.label);
  }
}

void fill(v1::Record& message, const RecordState& record) {
  message.set_sequence(record.sequence);
  message.set_state(record.completed ? v1::Record::COMPLETED : v1::Record::PENDING);
}

void fill(v1::DomainStatus& message, const DomainStatus& status, const Setting& setting) {
  message.set_name(setting.domain);
  message.set_arenas(status.arenas);
  message.set_clients(status.clients);
  message.set_max_clients(setting.limits.clients_per_domain);
  message.set_events(status.events);
  message.set_max_events(setting.limits.events_per_domain);
  message.set_names(status.names);
  message.set_leased_rings(status.leased_rings);
  message.set_retired_rings(status.retired_rings);
  message.set_memory_bytes(status.memory_bytes);
  message.set_waits(status.waits);
}

}  // namespace evring::daemon
