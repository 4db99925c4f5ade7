#include "daemon/server/grpc_server.hpp"

#include <google/protobuf/message_lite.h>
#include <grpc/grpc.h>
#include <grpc/support/alloc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>

#include <boost/property_tree/json_parser.hpp>
#include <mutex>
#include <sstream>
#include <vector>

#include "daemon/metrics/call_timer.hpp"
#include "daemon/server/rpc.hpp"
#include "daemon/server/services.hpp"

#if GOOGLE_PROTOBUF_VERSION >= 4'022'000
#include <absl/log/globals.h>
#endif

namespace evring::daemon {
namespace {

using base::Code;

grpc::StatusCode grpc_code_of(Code code) noexcept {
  switch (code) {
    case Code::kTimeout:
      return grpc::DEADLINE_EXCEEDED;
    case Code::kProducerLost:
    case Code::kProducerClosed:
    case Code::kAborted:
    case Code::kDeviceError:
    case Code::kPeerLost:
      return grpc::ABORTED;
    case Code::kExpired:
    case Code::kNotReady:
    case Code::kRingFull:
      return grpc::FAILED_PRECONDITION;
    case Code::kInvalidHandle:
    case Code::kInvalidArgument:
      return grpc::INVALID_ARGUMENT;
    case Code::kWrongDomain:
    case Code::kPermissionDenied:
      return grpc::PERMISSION_DENIED;
    case Code::kNotFound:
      return grpc::NOT_FOUND;
    case Code::kAlreadyExists:
      return grpc::ALREADY_EXISTS;
    case Code::kUnsupported:
      return grpc::UNIMPLEMENTED;
    case Code::kQuotaExceeded:
      return grpc::RESOURCE_EXHAUSTED;
    case Code::kOk:
    case Code::kUnavailable:
      break;
  }
  return grpc::UNAVAILABLE;
}

// Answers every call with one error.
class RefusingService final : public grpc::CallbackGenericService {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): it is kept to be sent.
  explicit RefusingService(base::Error error) : error_(std::move(error)) {}

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    struct Call final : grpc::ServerGenericBidiReactor {
      void OnDone() override { delete this; }
    };
    auto* call = new Call;
    call->Finish(to_status(context, error_));
    return call;
  }

  base::Error error_;
};

std::unique_ptr<grpc::Server> start_server(grpc::ServerBuilder& builder, const Limits& limits) {
  // Each server has its own quota. Only reflection takes threads.
  grpc::ResourceQuota quota;
  builder.SetResourceQuota(quota.Resize(std::size_t{256} << 20).SetMaxThreads(16));
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.message_bytes));
  builder.SetSyncServerOption(grpc::ServerBuilder::NUM_CQS, 1);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 8192);
  builder.AddChannelArgument(GRPC_ARG_MAX_CHANNEL_TRACE_EVENT_MEMORY_PER_NODE, 0);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    base::fail(Code::kUnavailable, "gRPC could not start a server");
  }
  return server;
}

// Only gRPC's channelz counts the calls whose request has not fully arrived. It answers in JSON,
// which this parses and frees.
boost::property_tree::ptree parse_channelz(char* reply) {
  const std::unique_ptr<char, decltype(&gpr_free)> owned(reply, gpr_free);
  std::istringstream json(owned ? owned.get() : "{}");
  boost::property_tree::ptree tree;
  boost::property_tree::read_json(json, tree);
  return tree;
}

// The channelz id of the server that has just been made. Ids only rise, and only the main thread
// makes servers, so it is the first after the one that this returned last.
std::int64_t newest_channelz_server() {
  static std::int64_t newest = 0;
  const auto page = parse_channelz(grpc_channelz_get_servers(newest + 1));
  newest = page.get_child("server").front().second.get<std::int64_t>("ref.serverId");
  return newest;
}

// gRPC's switches are for the whole process, and apply to the builders made after them.
grpc::ServerBuilder make_builder() {
  static std::once_flag once;
  std::call_once(once, [] {
  // Protobuf would log each malformed request, without limit. The caller gets an error anyway.
#if GOOGLE_PROTOBUF_VERSION < 4'022'000
    google::protobuf::SetLogHandler(nullptr);
#else
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
#endif
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });
  return {};
}

}  // namespace

grpc::Status to_status(CallContext* context, const base::Error& error) {
  context->AddTrailingMetadata(base::kErrorTrailer, base::name_of(error.code()));
  return {grpc_code_of(error.code()),
          base::concat(base::name_of(error.code()), ": ", error.what())};
}

struct GrpcServer::Parts {
  std::vector<std::unique_ptr<grpc::Service>> services;
  std::unique_ptr<grpc::CallbackGenericService> refusal;
  std::unique_ptr<grpc::Server> server;
  std::int64_t channelz_id = 0;

  void start(grpc::ServerBuilder& builder, const Limits& limits) {
    server = start_server(builder, limits);
    channelz_id = newest_channelz_server();
  }
};

GrpcServer::GrpcServer(DomainRegistry& registry, const DomainPtr& own, Counters* counters)
    : parts_(new Parts) {
  parts_->services.push_back(make_event_service(registry, own));
  parts_->services.push_back(make_trace_service(registry, own));
  if (own) {
    parts_->services.push_back(make_client_service(own));
  }
  grpc::ServerBuilder builder = make_builder();
  for (const auto& service : parts_->services) {
    builder.RegisterService(service.get());
  }
  if (counters != nullptr) {
    time_calls(builder, *counters);
  }
  parts_->start(builder, registry.limits());
  for (const char* service : {"evring.v1.EventService", "evring.v1.TraceService"}) {
    parts_->server->GetHealthCheckService()->SetServingStatus(service, true);
  }
}

GrpcServer::GrpcServer(const Limits& limits, const base::Error& refusal) : parts_(new Parts) {
  parts_->refusal = std::make_unique<RefusingService>(refusal);
  grpc::ServerBuilder builder = make_builder();
  builder.RegisterCallbackGenericService(parts_->refusal.get());
  parts_->start(builder, limits);
}

GrpcServer::~GrpcServer() { parts_->server->Shutdown(std::chrono::system_clock::now()); }

std::int64_t GrpcServer::open_calls() const {
  const auto reply = parse_channelz(grpc_channelz_get_server(parts_->channelz_id));
  // Channelz leaves out a count of 0.
  const auto count = [&](const std::string& key) {
    return reply.get<std::int64_t>("server.data." + key, 0);
  };
  return count("callsStarted") - count("callsSucceeded") - count("callsFailed");
}

void GrpcServer::serve(base::UniqueFd connection) {
  grpc::AddInsecureChannelFromFd(parts_->server.get(), connection.release());
}

}  // namespace evring::daemon
