#include <unistd.h>

#include "base/text.hpp"
#include "daemon/server/messages.hpp"
#include "daemon/server/rpc.hpp"
#include "daemon/server/services.hpp"
#include "daemon/server/watch_call.hpp"
#include "evring/v1/event_service.grpc.pb.h"

namespace evring::daemon {
namespace {

using base::Code;
using base::fail;
using Reactor = grpc::ServerUnaryReactor;

constexpr std::uint32_t kDefaultPageSize = 100;
constexpr std::uint32_t kMaxPageSize = 1000;
constexpr std::uint32_t kMaxOpenLists = 32;

// A page stays in memory until its caller has read it, so it is counted for that long.
class ListCall final : public Reactor {
 public:
  explicit ListCall(std::atomic<std::uint32_t>& open) : open_(open), ahead_(open++) {}

  void require_room() const {
    if (ahead_ >= kMaxOpenLists) {
      fail(Code::kQuotaExceeded, kMaxOpenLists, " ListEvents calls are unanswered or unread");
    }
  }

 private:
  void OnDone() override {
    --open_;
    delete this;
  }

  std::atomic<std::uint32_t>& open_;
  std::uint32_t ahead_;
};

class EventService final : public v1::EventService::CallbackService {
 public:
  EventService(Registry& registry, DomainPtr own) : registry_(registry), own_(std::move(own)) {}

 private:
  // The domains that a request's `domain` field leaves.
  [[nodiscard]] std::vector<DomainPtr> visible(const std::string& named) const {
    if (!own_) {
      return named.empty() ? registry_.all() : std::vector{registry_.named(named)};
    }
    if (!named.empty() && named != own_->setting().domain) {
      fail(Code::kPermissionDenied, "the caller's domain is ", own_->setting().domain, "; \"",
           base::make_plain(named, 64), "\" can be reached through the admin socket only");
    }
    return {own_};
  }

  template <class Request>
  [[nodiscard]] auto route(const Request* request) const {
    return [this, request] {
      if (own_ || !request->domain().empty()) {
        return visible(request->domain()).front();
      }
      if constexpr (requires { request->handle(); }) {
        if (request->event_case() == Request::kHandle) {
          return registry_.with_arena(shm::decode_text(request->handle()).arena);
        }
      }
      fail(Code::kInvalidArgument, "on the admin socket this request needs a domain");
    };
  }

  Reactor* CreateEvent(CallContext* context, const v1::CreateEventRequest* request,
                       v1::Event* response) override {
    return answer(context, route(request), [=](Domain& domain) {
      fill(*response, domain.events().create(request->name(), {request->group(), request->label()}),
           domain.setting().domain);
    });
  }

  Reactor* GetEvent(CallContext* context, const v1::GetEventRequest* request,
                    v1::Event* response) override {
    return answer(context, route(request), [=](Domain& domain) {
      fill(*response, domain.events().get(selector_of(*request)), domain.setting().domain);
    });
  }

  Reactor* DeleteEvent(CallContext* context, const v1::DeleteEventRequest* request,
                       v1::DeleteEventResponse* /*response*/) override {
    return answer(context, route(request),
                  [=](Domain& domain) { domain.events().remove(selector_of(*request)); });
  }

  Reactor* RecordEvent(CallContext* context, const v1::RecordEventRequest* request,
                       v1::Record* response) override {
    return answer(context, route(request), [=](Domain& domain) {
      fill(*response, {domain.events().record(selector_of(*request), request->sequence()), true});
    });
  }

  Reactor* QueryEvent(CallContext* context, const v1::QueryEventRequest* request,
                      v1::Record* response) override {
    return answer(context, route(request), [=](Domain& domain) {
      fill(*response, domain.events().query(selector_of(*request), request->sequence()));
    });
  }

  Reactor* WaitEvent(CallContext* context, const v1::WaitEventRequest* request,
                     v1::Record* response) override {
    return answer_later(
        context, route(request),
        [=](Domain& domain, CallId call, Answer answer) {
          domain.events().wait(call, selector_of(*request), request->sequence(),
                               timeout_of(*request), std::move(answer));
        },
        [=](const shm::Handle& record) {
          fill(*response, {record.sequence, true});
        });
  }

  Reactor* AbortEvent(CallContext* context, const v1::AbortEventRequest* request,
                      v1::Event* response) override {
    return answer(context, route(request), [=](Domain& domain) {
      fill(*response, domain.events().abort(selector_of(*request), report_of(*request)),
           domain.setting().domain);
    });
  }

  grpc::ServerWriteReactor<v1::EventChange>* WatchEvents(
      CallContext* context, const v1::WatchEventsRequest* request) override {
    auto* watch = new WatchCall(context);
    watch->start(route(request), [=](Domain& domain, CallId call) {
      domain.events().watch(call, optional_selector(*request), request->name_prefix(), *watch);
    });
    return watch;
  }

  // A page comes from one domain. After a domain's last page the token leads to the next domain.
  Reactor* ListEvents(CallContext* context, const v1::ListEventsRequest* request,
                      v1::ListEventsResponse* response) override {
    std::vector<DomainPtr> domains;
    PageToken from;
    const grpc::Status parsed = status_of(context, [&] {
      from = parse_page_token(request->page_token());
      domains = visible(request->domain());
      std::erase_if(domains,
                    [&](const auto& each) { return each->setting().domain < from.domain; });
    });
    if (!parsed.ok() || domains.empty()) {
      return finish_now(context, parsed);
    }
    const std::string following = domains.size() > 1 ? domains[1]->setting().domain : "";
    auto* call = new ListCall(open_lists_);
    return answer(
        context,
        [&] {
          call->require_room();
          return domains.front();
        },
        [=](Domain& domain) {
          const std::string& name = domain.setting().domain;
          const std::uint32_t size = request->page_size();
          const Page page = domain.events().list(
              name == from.domain ? from.cursor : Cursor{},
              size == 0 ? kDefaultPageSize : std::min(size, kMaxPageSize), request->name_prefix());
          for (const EventView& event : page.events) {
            fill(*response->add_events(), event, name);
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
    std::vector<DomainPtr> domains;
    const grpc::Status routed = status_of(context, [&] {
      domains = visible(request->domain());
      if (own_) {
        own_->require_room();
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
        fill(*entry, domain.status(), domain.setting());
        entry->set_library_calls(calls);
      });
    }
    return reactor;
  }

  Registry& registry_;
  DomainPtr own_;
  std::atomic<std::uint32_t> open_lists_ = 0;
};

}  // namespace

std::unique_ptr<grpc::Service> make_event_service(Registry& registry, DomainPtr own) {
  return std::make_unique<EventService>(registry, std::move(own));
}

}  // namespace evring::daemon
