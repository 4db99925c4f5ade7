// The calls that only libevring makes.
#include "daemon/server/messages.hpp"
#include "daemon/server/rpc.hpp"
#include "daemon/server/services.hpp"
#include "evring/internal/v1/client_service.grpc.pb.h"

namespace evring::daemon {
namespace {

namespace wire = internal::v1;
using Reactor = grpc::ServerUnaryReactor;

class ClientService final : public wire::ClientService::CallbackService {
 public:
  explicit ClientService(DomainPtr own) : own_(std::move(own)) {}

 private:
  [[nodiscard]] auto route() const {
    return [this] {
      ++own_->library_calls;
      return own_;
    };
  }

  Reactor* Attach(CallContext* context, const wire::AttachRequest* request,
                  wire::AttachResponse* response) override {
    return answer(context, route(), [=](Domain& domain) {
      const std::string& id = request->arena_id();
      const AttachResult attached = domain.attach(
          id.empty() ? std::nullopt : std::optional(arena_id_of(id)),
          {request->library_version(), request->layout_version(), request->features()});
      response->set_arena_id(to_bytes(attached.arena));
      response->set_client(attached.admission.client);
      response->set_ticket(attached.admission.ticket);
    });
  }

  Reactor* Lease(CallContext* context, const wire::LeaseRequest* request,
                 wire::LeaseResponse* response) override {
    return answer(context, route(), [=](Domain& domain) {
      const auto blocks = domain.lease(arena_id_of(request->arena_id()), request->client(),
                                       request->resource(), request->blocks());
      response->mutable_blocks()->Add(blocks.begin(), blocks.end());
    });
  }

  Reactor* BindName(CallContext* context, const wire::BindNameRequest* request,
                    wire::BindNameResponse* /*response*/) override {
    return answer(context, route(), [=](Domain& domain) {
      domain.events().bind_name(request->name(),
                                shm::decode(std::as_bytes(std::span(request->handle()))));
    });
  }

  Reactor* ResolveName(CallContext* context, const wire::ResolveNameRequest* request,
                       wire::ResolveNameResponse* response) override {
    return answer_later(
        context, route(),
        [=](Domain& domain, CallId call, Answer answer) {
          const NameWaiter waiter{process_of(*request), base::Nanos(request->waited_ns()),
                                  request->goes_on()};
          domain.events().resolve_name(call, request->name(), base::Nanos(request->timeout_ns()),
                                       std::move(answer), waiter);
        },
        [=](const shm::Handle& handle) {
          const shm::HandleBytes bytes = shm::encode(handle);
          response->set_handle(bytes.data(), bytes.size());
        });
  }

  Reactor* ListNames(CallContext* context, const wire::ListNamesRequest* request,
                     wire::ListNamesResponse* response) override {
    return answer(context, route(), [=](Domain& domain) {
      const std::string& id = request->arena_id();
      const Cursor from{id.empty() ? shm::ArenaId{} : arena_id_of(id), request->ring()};
      const Page<EventView> page = domain.events().list(from, kNamesPerPage, request->prefix());
      for (const EventView& event : page.items) {
        if (!event.name.empty() && !event.failure) {
          response->add_names(event.name);
        }
      }
      if (page.next) {
        response->set_arena_id(to_bytes(page.next->arena));
        response->set_ring(page.next->index);
      }
    });
  }

  // Few enough for a page to be no larger than the largest request.
  static constexpr std::size_t kNamesPerPage = 250;

  DomainPtr own_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_client_service(DomainPtr own) {
  return std::make_unique<ClientService>(std::move(own));
}

}  // namespace evring::daemon
