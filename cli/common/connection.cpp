#include "cli/common/connection.hpp"

#include <fcntl.h>
#include <google/protobuf/util/time_util.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel_posix.h>

#include <atomic>
#include <thread>
#include <utility>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "evring/v1/event_service.grpc.pb.h"
#include "evring/v1/trace_service.grpc.pb.h"

namespace evring::cli {
namespace {

using namespace std::chrono_literals;
using base::Code;
using base::Deadline;
using Stub = v1::EventService::Stub;

template <class Request, class Reply>
using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Reply*);

constexpr auto kRetryPause = 20ms;

void set_deadline(grpc::ClientContext& context, Deadline deadline) {
  if (deadline.at() != base::kNever) {
    context.set_deadline(std::chrono::system_clock::now() + deadline.left());
  }
}

// The daemon is not there, or not ready: a later call may succeed.
struct DaemonAway : base::Error {
  explicit DaemonAway(const std::string& message) : Error(Code::kUnavailable, message) {}
};

// Cancels a streaming call once no message has come for `limit`. It counts short sleeps instead of
// reading a clock, so that time in which this process was stopped (Ctrl-Z) does not count.
class SilenceTimeout {
 public:
  SilenceTimeout(grpc::ClientContext& context, base::Nanos limit)
      : thread_([this, &context, limit](const std::stop_token& stop) {
          while (!stop.stop_requested() && !has_fired_) {
            std::this_thread::sleep_for(kRetryPause);
            has_fired_ = ++naps_ * kRetryPause > limit;
          }
          context.TryCancel();
        }) {}

  void restart() noexcept { naps_ = 0; }
  [[nodiscard]] bool has_fired() const noexcept { return has_fired_; }

 private:
  std::atomic<std::int64_t> naps_ = 0;
  std::atomic<bool> has_fired_ = false;
  std::jthread thread_;
};

}  // namespace

// The gRPC channel, with its timeouts, retries and errors. It opens the socket itself, since gRPC
// would hide errno and back off for seconds between attempts.
class Connection::Transport {
 public:
  explicit Transport(std::string socket) : socket_(std::move(socket)) { connect(); }

  // `blocking` is how long the call itself asks the daemon to wait. It is added to the timeout.
  template <class Request, class Reply>
  Reply once(Method<Request, Reply> method, const Request& request, base::Nanos blocking = 0s) {
    grpc::ClientContext context;
    set_deadline(context, Deadline(base::later(Deadline::after(timeout_).at(), blocking)));
    Reply reply;
    check((stub().*method)(&context, request, &reply), context);
    return reply;
  }

  template <class Request, class Reply>
  Reply retried(Method<Request, Reply> method, const Request& request) {
    const auto deadline = Deadline::after(timeout_);
    while (true) {
      try {
        return once(method, request);
      } catch (const DaemonAway&) {
        if (deadline.passed()) {
          throw;
        }
        std::this_thread::sleep_for(kRetryPause);
      }
    }
  }

  Stub& stub() {
    try {
      if (!stub_) {
        connect();
      }
    } catch (const base::NoListener& error) {
      throw DaemonAway(error.what());
    }
    return *stub_;
  }

  std::shared_ptr<grpc::Channel> channel() {
    stub();
    return channel_;
  }

  [[nodiscard]] base::Nanos timeout() const noexcept { return timeout_; }

  void check(const grpc::Status& status, const grpc::ClientContext& context) {
    if (status.ok()) {
      return;
    }
    const auto& trailers = context.GetServerTrailingMetadata();
    if (const auto word = trailers.find(base::kErrorTrailer); word != trailers.end()) {
      throw_refusal({word->second.data(), word->second.size()}, status.error_message());
    }
    switch (status.error_code()) {
      case grpc::DEADLINE_EXCEEDED:
        base::fail(Code::kUnavailable, "the daemon at ", socket_, " did not answer within ",
                   base::seconds_text(timeout_), " ($EVRING_DAEMON_TIMEOUT)");
      case grpc::UNIMPLEMENTED:
        base::fail(Code::kUnsupported, "the daemon at ", socket_, " is too old for this command");
      case grpc::RESOURCE_EXHAUSTED:
        base::fail(Code::kQuotaExceeded, status.error_message());
      default:
        stub_.reset();
        throw DaemonAway(base::concat("lost the daemon at ", socket_,
                                      " before it answered: ", status.error_message()));
    }
  }

 private:
  void connect() {
    connection_.emplace(base::connect_to(socket_, SOCK_STREAM));
    const int for_grpc = base::checked(fcntl(connection_->fd(), F_DUPFD_CLOEXEC, 0), "dup");
    channel_ = grpc::CreateInsecureChannelFromFd("evringd", for_grpc);
    stub_ = v1::EventService::NewStub(channel_);
  }

  [[noreturn]] static void throw_refusal(const std::string& word, std::string message) {
    if (message.starts_with(word + ": ")) {
      message.erase(0, word.size() + 2);
    }
    if (word == base::name_of(Code::kUnavailable)) {
      throw DaemonAway(message);
    }
    throw base::Error(base::code_named(word), message);
  }

  std::string socket_;
  base::Nanos timeout_ = base::daemon_timeout();
  std::optional<base::Connection> connection_;
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<Stub> stub_;
};

Connection::Connection(std::string socket)
    : transport_(std::make_unique<Transport>(std::move(socket))) {}

Connection::~Connection() = default;

v1::Event Connection::call(const v1::GetEventRequest& request) {
  return transport_->retried(&Stub::GetEvent, request);
}

v1::ListEventsResponse Connection::call(const v1::ListEventsRequest& request) {
  return transport_->retried(&Stub::ListEvents, request);
}

v1::ListClientsResponse Connection::call(const v1::ListClientsRequest& request) {
  return transport_->retried(&Stub::ListClients, request);
}

v1::ListWaitsResponse Connection::call(const v1::ListWaitsRequest& request) {
  return transport_->retried(&Stub::ListWaits, request);
}

v1::Record Connection::call(const v1::QueryEventRequest& request) {
  return transport_->retried(&Stub::QueryEvent, request);
}

v1::Status Connection::call(const v1::GetStatusRequest& request) {
  return transport_->retried(&Stub::GetStatus, request);
}

v1::Event Connection::call(const v1::CreateEventRequest& request) {
  return transport_->once(&Stub::CreateEvent, request);
}

v1::DeleteEventResponse Connection::call(const v1::DeleteEventRequest& request) {
  return transport_->once(&Stub::DeleteEvent, request);
}

v1::Record Connection::call(const v1::RecordEventRequest& request) {
  return transport_->once(&Stub::RecordEvent, request);
}

v1::Event Connection::call(const v1::AbortEventRequest& request) {
  return transport_->once(&Stub::AbortEvent, request);
}

v1::AbortClientsResponse Connection::call(const v1::AbortClientsRequest& request) {
  return transport_->once(&Stub::AbortClients, request);
}

std::optional<v1::Record> Connection::wait(const v1::WaitEventRequest& request) {
  const base::Nanos timeout(
      google::protobuf::util::TimeUtil::DurationToNanoseconds(request.timeout()));
  try {
    return transport_->once(&Stub::WaitEvent, request,
                            request.has_timeout() ? timeout : base::Nanos::max());
  } catch (const DaemonAway&) {
    std::this_thread::sleep_for(kRetryPause);
  } catch (const base::Error& error) {
    if (error.code() != Code::kTimeout) {
      throw;
    }
  }
  return std::nullopt;
}

void Connection::watch(const v1::WatchEventsRequest& request, Deadline deadline,
                       const std::function<void(const v1::EventChange&)>& on_change) {
  grpc::ClientContext context;
  set_deadline(context, deadline);
  const auto reader = transport_->stub().WatchEvents(&context, request);
  for (v1::EventChange change; reader->Read(&change);) {
    on_change(change);
  }
  const grpc::Status status = reader->Finish();
  if (status.error_code() == grpc::DEADLINE_EXCEEDED || (!status.ok() && deadline.passed())) {
    base::fail(Code::kTimeout, "the watch has reached its --timeout");
  }
  transport_->check(status, context);
}

void Connection::trace(const v1::TraceRequest& request,
                       const std::function<bool(const v1::TraceBatch&)>& on_batch) {
  grpc::ClientContext context;
  const auto stub = v1::TraceService::NewStub(transport_->channel());
  SilenceTimeout silence(context, std::max<base::Nanos>(transport_->timeout(), 200ms));
  const auto reader = stub->Trace(&context, request);
  for (v1::TraceBatch batch; reader->Read(&batch); silence.restart()) {
    if (!on_batch(batch)) {
      return;
    }
  }
  const grpc::Status status = reader->Finish();
  transport_->check(silence.has_fired() ? grpc::Status(grpc::DEADLINE_EXCEEDED, "") : status,
                    context);
}

}  // namespace evring::cli
