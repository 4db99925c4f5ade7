#include "daemon/metrics/call_timer.hpp"

#include <google/protobuf/descriptor.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/support/server_interceptor.h>

#include <algorithm>

#include "base/error.hpp"

namespace evring::daemon {
namespace {

using google::protobuf::MethodDescriptor;
using grpc::experimental::InterceptionHookPoints;
using grpc::experimental::InterceptorBatchMethods;

// Null unless `path`, which the caller wrote, is "/evring.PACKAGE.SERVICE/METHOD" of a real one.
const MethodDescriptor* method_at(const char* path) {
  std::string name = path != nullptr ? path : "";
  if (!name.starts_with("/evring.")) {
    return nullptr;
  }
  std::ranges::replace(name, '/', '.');
  return google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(name.substr(1));
}

// Streams and calls with a timeout are not timed: how long they take says nothing about the daemon.
bool is_meant_to_wait(const MethodDescriptor& method) {
  return method.server_streaming() || method.input_type()->FindFieldByName("timeout") != nullptr ||
         method.input_type()->FindFieldByName("timeout_ns") != nullptr;
}

std::string result_of(InterceptorBatchMethods& batch) {
  const auto& trailers = *batch.GetSendTrailingMetadata();
  if (const auto error = trailers.find(base::kErrorTrailer); error != trailers.end()) {
    return error->second;
  }
  switch (batch.GetSendStatus().error_code()) {
    case grpc::OK:
      return "Ok";
    case grpc::CANCELLED:
      return "Cancelled";
    default:
      return "Malformed";  // gRPC has answered by itself.
  }
}

class CallTimer final : public grpc::experimental::Interceptor {
 public:
  CallTimer(const MethodDescriptor& method, Counters& counters)
      : method_(method), counters_(counters) {}

  void Intercept(InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(InterceptionHookPoints::PRE_SEND_STATUS)) {
      count(result_of(*batch));
    }
    batch->Proceed();
  }

 private:
  void count(const std::string& result) {
    counters_.count_call(
        std::string(method_.name()), result,
        is_meant_to_wait(method_) ? std::nullopt : std::optional(base::Clock::now() - arrival_));
    if (result == base::name_of(base::Code::kQuotaExceeded)) {
      counters_.count(Counters::Refusal::kQuota);
    } else if (result == base::name_of(base::Code::kPermissionDenied)) {
      counters_.count(Counters::Refusal::kPermission);
    }
  }

  const MethodDescriptor& method_;
  Counters& counters_;
  base::Instant arrival_ = base::Clock::now();
};

class CallTimers final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit CallTimers(Counters& counters) : counters_(counters) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* call) override {
    const MethodDescriptor* method = method_at(call->method());
    return method != nullptr ? new CallTimer(*method, counters_) : nullptr;
  }

 private:
  Counters& counters_;
};

}  // namespace

void time_calls(grpc::ServerBuilder& builder, Counters& counters) {
  std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> factories;
  factories.push_back(std::make_unique<CallTimers>(counters));
  builder.experimental().SetInterceptorCreators(std::move(factories));
}

}  // namespace evring::daemon
