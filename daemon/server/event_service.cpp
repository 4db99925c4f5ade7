// The public calls on events, clients and waits.
#include <unistd.h>

#include "daemon/server/messages.hpp"
#include "daemon/server/router.hpp"
#include "daemon/server/rpc.hpp"
#include "daemon/server/services.hpp"
#include "daemon/server/stream_call.hpp"
#include "evring/v1/event_service.grpc.pb.h"

namespace evring::daemon {
namespace {

using base::Code;
using base::fail;
using Reactor = grpc::ServerUnaryReactor;

constexpr std::uint32_t kDefaultPageSize = 100;
constexpr std::uint32_t kMaxPageSize = 1000;
constexpr std::size_t kMaxWaitsPerPage = 400;  // As many bytes as a full page of events.
constexpr std::uint32_t kMaxOpenLists = 32;

// A call for a list. Its page stays in memory until the caller has read it, so it counts against
// kMaxOpenLists for that long.
class ListCall final : public Reactor {
 public:
  explicit ListCall(std::atomic<std::uint32_t>& open) : open_(open), ahead_(open++) {}

  void require_room() const {
    if (ahead_ >= kMaxOpenLists) {
      fail(Code::kQuotaExceeded, kMaxOpenLists, " calls for lists are unanswered or unread");
    }
  }

 private:
  void OnDone() override {
    --open_;
    delete this;
  }

  std::atomic<std::uint32_t>& open_;
  std::uint32_t ahead_;  // How many were open when this one came.
};

// A WatchEvents stream.
class WatchCall final : public StreamCall<v1::EventChange, WatchSink> {
 public:
  using StreamCall::StreamCall;

  std::size_t backlog() override { return unwritten(); }

  void send(Change change, const EventView& event, const std::string& domain) override {
    v1::EventChange message;
    message.set_kind(static_cast<v1::EventChange::Kind>(change));
    fill(*message.mutable_event(), event, domain);
    write(std::move(message));
  }
};

class EventService final : public v1::EventService::CallbackService {
 public:
  EventService(DomainRegistry& registry, DomainPtr own)
      : registry_(registry), router_(registry, std::move(own)) {}

 private:
  Reactor* CreateEvent(CallContext* context, const v1::CreateEventRequest* request,
                       v1::Event* response) override {
    return answer(context, router_.route(request), [=](Domain& domain) {
      fill(*response, domain.events().create(request->name(), {request->group(), request->label()}),
           domain.environment().domain);
    });
  }

  Reactor* GetEvent(CallContext* context, const v1::GetEventRequest* request,
                    v1::Event* response) override {
    return answer(context, router_.route(request), [=](Domain& domain) {
      fill(*response, domain.events().get(selector_of(*request)), domain.environment().domain);
    });
  }

  Reactor* DeleteEvent(CallContext* context, const v1::DeleteEventRequest* request,
                       v1::DeleteEventResponse* /*response*/) override {
    return answer(context, router_.route(request),
                  [=](Domain& domain) { domain.events().remove(selector_of(*request)); });
  }

  Reactor* RecordEvent(CallContext* context, const v1::RecordEventRequest* request,
                       v1::Record* response) override {
    return answer(context, router_.route(request), [=](Domain& domain) {
      const std::uint64_t sequence =
          domain.events().record(selector_of(*request), request->sequence(), request->force());
      fill(*response, {sequence, true});
    });
  }

  Reactor* QueryEvent(CallContext* context, const v1::QueryEventRequest* request,
                      v1::Record* response) override {
    return answer(context, router_.route(request), [=](Domain& domain) {
      fill(*response, domain.events().query(selector_of(*request), request->sequence()));
    });
  }

  Reactor* WaitEvent(CallContext* context, const v1::WaitEventRequest* request,
                     v1::Record* response) override {
    return answer_later(
        context, router_.route(request),
        [=](Domain& domain, CallId call, Answer answer) {
          domain.events().wait(call, selector_of(*request), request->sequence(),
                               timeout_of(*request), std::move(answer),
                               process_of(request->waiter()));
        },
        [=](const shm::Handle& record) { fill(*response, {record.sequence, true}); });
  }

  Reactor* AbortEvent(CallContext* context, const v1::AbortEventRequest* request,
                      v1::Event* response) override {
    return answer(context, router_.route(request), [=](Domain& domain) {
      fill(*response, domain.events().abort(selector_of(*request), report_of(*request)),
           domain.environment().domain);
    });
  }

  grpc::ServerWriteReactor<v1::EventChange>* WatchEvents(
      CallContext* context, const v1::WatchEventsRequest* request) override {
    auto* watch = new WatchCall(context);
    watch->start(router_.route(request), [=](Domain& domain, CallId call) {
      domain.events().watch(call, optional_selector(*request), request->name_prefix(), *watch);
    });
    return watch;
  }

  Reactor* AbortClients(CallContext* context, const v1::AbortClientsRequest* request,
                        v1::AbortClientsResponse* response) override {
    return answer(context, router_.route(request), [=](Domain& domain) {
      const std::vector clients(request->clients().begin(), request->clients().end());
      fill(*response, domain.inspector().abort_clients(clients, report_of(*request)),
           domain.environment().domain);
    });
  }

  Reactor* ListEvents(CallContext* context, const v1::ListEventsRequest* request,
                      v1::ListEventsResponse* response) override {
    return list(context, request, response, response->mutable_events(),
                [=](Domain& domain, Cursor from, std::size_t count) {
                  return domain.events().list(from, count, request->name_prefix());
                });
  }

  Reactor* ListClients(CallContext* context, const v1::ListClientsRequest* request,
                       v1::ListClientsResponse* response) override {
    return list(context, request, response, response->mutable_clients(),
                [](Domain& domain, Cursor from, std::size_t count) {
                  return domain.inspector().list_clients(from, count);
                });
  }

  Reactor* ListWaits(CallContext* context, const v1::ListWaitsRequest* request,
                     v1::ListWaitsResponse* response) override {
    return list(context, request, response, response->mutable_waits(),
                [](Domain& domain, Cursor from, std::size_t count) {
                  return domain.inspector().list_waits(from, std::min(count, kMaxWaitsPerPage));
                });
  }

  // A page comes from one domain. After a domain's last page the token leads to the next domain.
  Reactor* list(CallContext* context, const auto* request, auto* response, auto* items,
                auto read_page) {
    std::vector<DomainPtr> domains;
    PageToken from;
    const grpc::Status parsed = status_of(context, [&] {
      from = parse_page_token(request->page_token());
      domains = router_.visible(request->domain());
      std::erase_if(domains,
                    [&](const auto& each) { return each->environment().domain < from.domain; });
    });
    if (!parsed.ok() || domains.empty()) {
      return finish_now(context, parsed);
    }
    const std::string following = domains.size() > 1 ? domains[1]->environment().domain : "";
    auto* call = new ListCall(open_lists_);
    return answer(
        context,
        [&] {
          call->require_room();
          return domains.front();
        },
        [=](Domain& domain) {
          const std::string& name = domain.environment().domain;
          const std::uint32_t size = request->page_size();
          const auto page = read_page(domain, name == from.domain ? from.cursor : Cursor{},
                                      size == 0 ? kDefaultPageSize : std::min(size, kMaxPageSize));
          for (const auto& item : page.items) {
            fill(*items->Add(), item, name);
          }
          if (page.next) {
            response->set_next_page_token(to_text({name, *page.next}));
          } else if (!following.empty()) {
            response->set_next_page_token(to_text({following, {}}));
          }
        },
        call);
  }

  Reactor* GetStatus(CallContext* context, const v1::GetStatusRequest* request,
                     v1::Status* response) override {
    response->set_version(EVRING_VERSION_TEXT);
    response->set_pid(getpid());
    response->mutable_uptime()->set_seconds(base::to_timespec(registry_.uptime()).tv_sec);
    response->set_embedded(registry_.is_embedded());
    response->set_admin(!router_.own());
    response->set_memory_bytes(response->admin() ? registry_.memory().used() : 0);
    response->set_max_memory_bytes(registry_.memory().total());
    std::vector<DomainPtr> domains;
    const grpc::Status routed = status_of(context, [&] {
      domains = router_.visible(request->domain());
      if (router_.own()) {
        router_.own()->require_room();
      }
    });
    if (!routed.ok()) {
      return finish_now(context, routed);
    }
    // Each domain fills in its own entry, and the last to let go ends the call.
    Reactor* reactor = context->DefaultReactor();
    const std::shared_ptr<Reactor> unfinished(reactor,
                                              [](Reactor* r) { r->Finish(grpc::Status::OK); });
    for (const DomainPtr& each : domains) {
      each->post([unfinished, entry = response->add_domains(),
                  calls = each->library_calls.load()](Domain& domain) {
        fill(*entry, domain.status(), domain.environment());
        entry->set_library_calls(calls);
      });
    }
    return reactor;
  }

  DomainRegistry& registry_;
  Router router_;
  std::atomic<std::uint32_t> open_lists_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> make_event_service(DomainRegistry& registry, DomainPtr own) {
  return std::make_unique<EventService>(registry, std::move(own));
}

}  // namespace evring::daemon
