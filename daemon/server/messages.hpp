// Converts between Protobuf messages and the domain's own types. Bad fields throw.
#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "daemon/runtime/domain.hpp"
#include "evring/v1/event_service.pb.h"

namespace evring::daemon {

template <class Request>
std::optional<Selector> optional_selector(const Request& request) {
  if (request.event_case() == Request::kHandle) {
    return shm::decode_text(request.handle());
  }
  return request.event_case() == Request::kName ? std::optional<Selector>(request.name())
                                                : std::nullopt;
}

template <class Request>
Selector selector_of(const Request& request) {
  std::optional<Selector> selector = optional_selector(request);
  if (!selector) {
    base::fail(base::Code::kInvalidArgument, "the request needs a name or a handle");
  }
  return std::move(*selector);
}

// From any message with a pid, a command and a label. The text is made plain and cut to size.
shm::ProcessInfo process_of(const auto& process) {
  return {process.pid(), base::make_plain(process.command(), shm::Label::kMaxLength),
          base::make_plain(process.label(), shm::Label::kMaxLength)};
}

// For AbortEventRequest and AbortClientsRequest.
template <class Request>
shm::Report report_of(const Request& request) {
  return {base::Code::kAborted, request.reason().empty() ? "it was aborted" : request.reason(),
          request.has_culprit() ? process_of(request.culprit())
                                : shm::ProcessInfo{getpid(), "evringd", "AbortEvent"}};
}

// `what` names the field in the error.
base::Nanos span_of(const google::protobuf::Duration& duration, std::string_view what);
base::Nanos timeout_of(const v1::WaitEventRequest& request);
shm::ArenaId arena_id_of(std::string_view bytes);
std::string to_bytes(const shm::ArenaId& id);

// Where a list goes on. Callers see it as opaque text.
struct PageToken {
  std::string domain;
  Cursor cursor;
};

PageToken parse_page_token(std::string_view text);
std::string to_text(const PageToken& token);

void fill(v1::Process& message, const shm::ProcessInfo& process);
void fill(v1::Failure& message, const shm::Report& report);
void fill(v1::Event& message, const EventView& event, const std::string& domain);
void fill(v1::Client& message, const ClientView& client, const std::string& domain);
void fill(v1::Wait& message, const WaitView& wait, const std::string& domain);
void fill(v1::AbortClientsResponse& message, const AbortResult& broken, const std::string& domain);
void fill(v1::Record& message, const RecordState& record);
void fill(v1::DomainStatus& message, const DomainStatus& status,
          const DomainEnvironment& environment);

}  // namespace evring::daemon
