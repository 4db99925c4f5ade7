// The input is a series of calls to a domain that has an arena: a byte for the method, then the
// request with its length. Each is served as event_service.cpp and client_service.cpp serve it.
#include <google/protobuf/stubs/logging.h>
#include <linux/futex.h>

#include <functional>

#include "daemon/server/messages.hpp"
#include "evring/internal/v1/client_service.pb.h"
#include "tests/unit/fuzz/rig.hpp"

namespace evring::fuzz {
namespace {

namespace wire = internal::v1;
using daemon::selector_of;

// Serialising succeeds where a string is not UTF-8, but the caller could not parse the answer.
template <class Message>
void require_parsable(const auto& view) {
  Message message;
  daemon::fill(message, view, "fuzz");
  require(Message().ParseFromString(message.SerializeAsString()), "an answer can be parsed");
}

void require_readable(const daemon::EventView& event) {
  require_parsable<v1::Event>(event);
  require_plain(event);
}

void require_readable(const daemon::ClientView& client) { require_parsable<v1::Client>(client); }
void require_readable(const daemon::WaitView& wait) { require_parsable<v1::Wait>(wait); }

void serve_list(const auto& request, const auto& read_page) {
  const auto page =
      read_page(daemon::parse_page_token(request.page_token()).cursor, request.page_size());
  require(page.items.size() <= request.page_size(), "a page is no longer than was asked");
  for (const auto& item : page.items) {
    require_readable(item);
  }
}

void serve(Rig& rig, const v1::CreateEventRequest& request) {
  require_readable(
      rig.domain().events().create(request.name(), {request.group(), request.label()}));
}

void serve(Rig& rig, const v1::GetEventRequest& request) {
  require_readable(rig.domain().events().get(selector_of(request)));
}

void serve(Rig& rig, const v1::ListEventsRequest& request) {
  serve_list(request, [&](daemon::Cursor from, std::size_t count) {
    return rig.domain().events().list(from, count, request.name_prefix());
  });
}

void serve(Rig& rig, const v1::ListClientsRequest& request) {
  serve_list(request, std::bind_front(&daemon::Inspector::list_clients, &rig.domain().inspector()));
}

void serve(Rig& rig, const v1::ListWaitsRequest& request) {
  serve_list(request, std::bind_front(&daemon::Inspector::list_waits, &rig.domain().inspector()));
}

void serve(Rig& rig, const v1::AbortClientsRequest& request) {
  const std::vector clients(request.clients().begin(), request.clients().end());
  for (const daemon::EventView& event :
       rig.domain().inspector().abort_clients(clients, daemon::report_of(request)).events) {
    require(event.failure.has_value(), "an aborted client's events are broken");
    require_readable(event);
  }
}

void serve(Rig& rig, const v1::DeleteEventRequest& request) {
  rig.domain().events().remove(selector_of(request));
}

void serve(Rig& rig, const v1::RecordEventRequest& request) {
  daemon::Events& events = rig.domain().events();
  const std::uint64_t sequence =
      events.record(selector_of(request), request.sequence(), request.force());
  require(events.query(selector_of(request), sequence).completed, "a host record is complete");
}

void serve(Rig& rig, const v1::QueryEventRequest& request) {
  rig.domain().events().query(selector_of(request), request.sequence());
}

void serve(Rig& rig, const v1::WaitEventRequest& request) {
  Call& call = rig.new_call();
  rig.domain().events().wait(call.id, selector_of(request), request.sequence(),
                             daemon::timeout_of(request), call.answer(),
                             daemon::process_of(request.waiter()));
}

void serve(Rig& rig, const v1::AbortEventRequest& request) {
  const auto event = rig.domain().events().abort(selector_of(request), daemon::report_of(request));
  require(event.failure.has_value(), "an aborted event is broken");
  require_readable(event);
}

void serve(Rig& rig, const v1::WatchEventsRequest& request) {
  Call& call = rig.new_call();
  rig.domain().events().watch(call.id, daemon::optional_selector(request), request.name_prefix(),
                              call);
}

void serve(Rig& rig, const v1::GetStatusRequest& /*request*/) {
  v1::DomainStatus status;
  daemon::fill(status, rig.domain().status(), rig.domain().environment());
}

void serve(Rig& rig, const wire::AttachRequest& request) {
  const std::string& id = request.arena_id();
  rig.domain().attach(id.empty() ? std::nullopt : std::optional(daemon::arena_id_of(id)),
                      {request.library_version(), request.layout_version(), request.features()});
}

void serve(Rig& rig, const wire::LeaseRequest& request) {
  const auto blocks = rig.domain().lease(daemon::arena_id_of(request.arena_id()), request.client(),
                                         request.resource(), request.blocks());
  require(!blocks.empty(), "a lease grants a block");
}

void serve(Rig& rig, const wire::BindNameRequest& request) {
  rig.domain().events().bind_name(request.name(),
                                  shm::decode(std::as_bytes(std::span(request.handle()))));
}

void serve(Rig& rig, const wire::ListNamesRequest& request) {
  const std::string& id = request.arena_id();
  rig.domain().events().list(
      {id.empty() ? shm::ArenaId{} : daemon::arena_id_of(id), request.ring()}, 250,
      request.prefix());
}

void serve(Rig& rig, const wire::ResolveNameRequest& request) {
  Call& call = rig.new_call();
  rig.domain().events().resolve_name(
      call.id, request.name(), base::Nanos(request.timeout_ns()), call.answer(),
      {{request.pid(), "", ""}, base::Nanos(request.waited_ns()), request.goes_on()});
}

template <class... Requests>
struct Methods {
  static constexpr std::uint8_t kCount = sizeof...(Requests);

  static bool call(Rig& rig, std::uint8_t method, const std::string& bytes) {
    return ((method-- == 0 && call_as(rig, Requests(), bytes)) || ...);
  }

  template <class Request>
  static std::string put_call(const Request& request) {
    std::uint8_t method = 0;
    static_cast<void>(((std::is_same_v<Request, Requests> || ++method == 0) || ...));
    return put(method) + put_text(request.SerializeAsString());
  }

  static bool call_as(Rig& rig, auto request, const std::string& bytes) {
    return request.ParseFromString(bytes) && accepts([&] { serve(rig, request); });
  }
};

using All = Methods<v1::CreateEventRequest, v1::GetEventRequest, v1::ListEventsRequest,
                    v1::DeleteEventRequest, v1::RecordEventRequest, v1::QueryEventRequest,
                    v1::WaitEventRequest, v1::AbortEventRequest, v1::WatchEventsRequest,
                    v1::GetStatusRequest, v1::ListClientsRequest, v1::ListWaitsRequest,
                    v1::AbortClientsRequest, wire::AttachRequest, wire::LeaseRequest,
                    wire::BindNameRequest, wire::ResolveNameRequest, wire::ListNamesRequest>;

// What else happens between calls. Each is followed by a byte.
enum Other : std::uint8_t { kTime = All::kCount, kCancel, kDeath, kSteps };

template <class Request>
std::string call_with(const auto& fill) {
  Request request;
  fill(request);
  return All::put_call(request);
}

std::string life_of_an_event(const auto& select) {
  return call_with<v1::GetEventRequest>(select) + call_with<v1::WatchEventsRequest>(select) +
         call_with<v1::WaitEventRequest>([&](auto& request) {
           select(request);
           request.set_sequence(2);
           request.mutable_timeout()->set_seconds(1);
         }) +
         call_with<v1::RecordEventRequest>(select) + call_with<v1::QueryEventRequest>(select) +
         put(kTime, std::uint8_t{9});
}

}  // namespace

bool run(Input input) {
  const google::protobuf::LogSilencer quiet;
  Rig rig;
  rig.domain().adopt(file_of(sample_arena()));
  bool accepted = true;
  while (!input.empty()) {
    const auto step = static_cast<std::uint8_t>(input.take<std::uint8_t>() % kSteps);
    rig.tick(step == kTime ? input.take<std::uint8_t>() : 0);
    if (step == kCancel) {
      rig.cancel(input.take<std::uint8_t>());
    } else if (const daemon::HostedArena* arena = rig.domain().arenas().find(kSampleId);
               step == kDeath && arena != nullptr) {
      arena->memory->client(input.take<std::uint8_t>() % 4).life.store(FUTEX_OWNER_DIED);
    } else if (step < All::kCount) {
      accepted = All::call(rig, step, std::string(input.take_text())) && accepted;
    }
  }
  rig.tick(0);
  return accepted;
}

std::vector<std::string> seeds() {
  const shm::Handle handle{.arena = kSampleId, .ring = kAwaited, .base = 1};
  const auto by_name = [](auto& request) { request.set_name("new"); };
  const auto by_handle = [&](auto& request) { request.set_handle(shm::encode_text(handle)); };
  const auto two = [](auto& request) { request.set_page_size(2); };
  const auto nothing = [](auto&) {};
  return {call_with<v1::WatchEventsRequest>(nothing) +
              call_with<v1::CreateEventRequest>([&](auto& request) {
                by_name(request);
                request.set_group("job");
              }) +
              life_of_an_event(by_name) + call_with<v1::DeleteEventRequest>(by_name),
          life_of_an_event(by_handle) + call_with<v1::AbortEventRequest>([&](auto& request) {
            by_handle(request);
            request.set_reason("why");
            request.mutable_culprit()->set_command("me");
          }),
          call_with<v1::GetStatusRequest>(nothing) +
              call_with<v1::ListEventsRequest>([](auto& request) {
                request.set_page_size(2);
                request.set_page_token(daemon::to_text({"fuzz", {kSampleId, 1}}));
              }),
          life_of_an_event(by_handle) + call_with<v1::ListWaitsRequest>(two) +
              call_with<v1::ListClientsRequest>(two) +
              call_with<v1::AbortClientsRequest>([](auto& request) { request.add_clients("0"); }),
          call_with<wire::AttachRequest>([](auto& request) {
            request.set_layout_version(shm::kLayoutVersion);
          }) + call_with<wire::LeaseRequest>([](auto& request) {
            request.set_arena_id(daemon::to_bytes(kSampleId));
            request.set_resource(1);
          }) + put(kDeath, std::uint8_t{kLiveClient}, kTime, std::uint8_t{255}),
          call_with<wire::ResolveNameRequest>([&](auto& request) {
            by_name(request);
            request.set_timeout_ns(1'000'000);
          }) + call_with<wire::BindNameRequest>([&](auto& request) {
            by_name(request);
            request.set_handle(put(shm::encode(handle)));
          }) + put(kCancel, std::uint8_t{0})};
}

}  // namespace evring::fuzz
