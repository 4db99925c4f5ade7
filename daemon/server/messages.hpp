// Between Protobuf messages and the domain's own types. Bad fields throw.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/domain/domain.hpp"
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

base::Nanos timeout_of(const v1::WaitEventRequest& request);
shm::Report report_of(const v1::AbortEventRequest& request);
shm::ArenaId arena_id_of(std::string_view bytes);
std::string to_bytes(const shm::ArenaId& id);

struct PageToken {
  std::string domain;
  Cursor cursor;
};

PageToken parse_page_token(std::string_view text);
std::string to_text(const PageToken& token);

void fill(v1::Event& message, const EventView& event, const std::string& domain);
void fill(v1::Record& message, const RecordState& record);
void fill(v1::DomainStatus& message, const DomainStatus& status, const Setting& setting);

}  // namespace evring::daemon
