// Carries gRPC calls to a domain's thread and their answers back. gRPC's own threads serve all
// domains, so they only ever queue.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <exception>
#include <utility>

#include "base/error.hpp"
#include "daemon/runtime/domain_registry.hpp"

namespace evring::daemon {

using CallContext = grpc::CallbackServerContext;

// Also puts the error's name into the call's trailing metadata.
grpc::Status to_status(CallContext* context, const base::Error& error);

// Runs `work()`, and turns what it throws into a status.
grpc::Status status_of(CallContext* context, const auto& work) {
  // A flood leaves a queue of calls whose callers have gone, and serving those would delay a stop.
  if (context->IsCancelled()) {
    return grpc::Status::CANCELLED;
  }
  try {
    work();
    return grpc::Status::OK;
  } catch (const base::Error& error) {
    return to_status(context, error);
  } catch (const std::exception& error) {
    return to_status(context, {base::Code::kUnavailable, error.what()});
  }
}

inline grpc::ServerUnaryReactor* finish_now(CallContext* context, const grpc::Status& status) {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  reactor->Finish(status);
  return reactor;
}

// Calls `work(Domain&)` in the domain that `route()` returns, and ends the call.
template <class Work>
grpc::ServerUnaryReactor* answer(CallContext* context, const auto& route, Work work,
                                 grpc::ServerUnaryReactor* reactor = nullptr) {
  reactor = reactor != nullptr ? reactor : context->DefaultReactor();
  const grpc::Status posted = status_of(context, [&] {
    const DomainPtr domain = route();
    domain->require_room();
    domain->post([context, reactor, work = std::move(work)](Domain& inside) {
      reactor->Finish(status_of(context, [&] { work(inside); }));
    });
  });
  if (!posted.ok()) {
    reactor->Finish(posted);
  }
  return reactor;
}

inline CallId next_call_id() noexcept {
  static std::atomic<CallId> last = 0;
  return ++last;
}

// A call that stays open in a domain until it is answered there or its caller gives up.
template <class Reactor>
class OpenCall : public Reactor {
 public:
  explicit OpenCall(CallContext* context) : context_(context) {}

  // Calls `begin(Domain&, CallId)` in the domain that `route()` returns.
  template <class Begin>
  void start(const auto& route, Begin begin) {
    const grpc::Status posted = status_of(context_, [&] {
      const DomainPtr domain = route();
      domain->require_room();
      domain->post([this, begin = std::move(begin)](Domain& inside) {
        if (const auto begun = status_of(context_, [&] { begin(inside, id_); }); !begun.ok()) {
          end(begun);
        }
      });
      domain_ = domain;
    });
    if (!posted.ok()) {
      end(posted);
    }
  }

  virtual void end(const grpc::Status& status) { this->Finish(status); }
  void end_with(const base::Error& error) { end(to_status(context_, error)); }

 private:
  void OnCancel() override {
    if (domain_) {
      // If the domain no longer has the call, it has ended and `this` may be gone.
      domain_->post([this, id = id_](Domain& inside) {
        if (inside.events().cancel(id) || inside.traces().cancel(id)) {
          end(grpc::Status::CANCELLED);
        }
      });
    }
  }

  void OnDone() override { delete this; }

  CallContext* context_;
  const CallId id_ = next_call_id();
  DomainPtr domain_;
};

// As answer(), for `begin(Domain&, CallId, Answer)`. On success `fill` gets the handle.
template <class Begin, class Fill>
grpc::ServerUnaryReactor* answer_later(CallContext* context, const auto& route, Begin begin,
                                       Fill fill) {
  auto* call = new OpenCall<grpc::ServerUnaryReactor>(context);
  call->start(route, [=](Domain& domain, CallId id) {
    begin(domain, id,
          Answer{.succeed =
                     [=](const shm::Handle& handle) {
                       fill(handle);
                       call->end(grpc::Status::OK);
                     },
                 .fail = [=](const base::Error& error) { call->end_with(error); }});
  });
  return call;
}

}  // namespace evring::daemon
