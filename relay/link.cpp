#include "relay/link.hpp"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "evring/internal/v1/relay.grpc.pb.h"
#include "relay/messages.hpp"

namespace evring::relay {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostAttempts = 16;
constexpr base::Nanos kFirstRetry = 250ms;
constexpr base::Nanos kSlowestRetry = 2s;
constexpr base::Nanos kLeastSilence = 500ms;

}  // namespace

struct Link::Connection {
  std::unique_ptr<wire::Relay::Stub> stub;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<wire::Request, wire::Batch>> stream;
  wire::Batch batch;
  grpc::Status status;
  bool is_writing = true;
  bool is_dropped = false;
};

Link::Link(SharedState& relay, std::string address, std::string server_name,
           std::function<bool(std::uint64_t)> is_known)
    : relay_(relay),
      address_(std::move(address)),
      server_name_(std::move(server_name)),
      is_known_(std::move(is_known)),
      mirrors_(relay.rules),
      host_(address_) {}

Link::~Link() { drop_all(); }

void Link::tick(base::Instant now) {
  const Options& options = relay_.options;
  const base::Nanos silence = now - last_heard_;
  if (!is_lost_ && !has_peer_left_ && !is_redundant_ && silence > options.time_to_loss()) {
    is_lost_ = true;
    instance_ = 0;
    drop_all();
    warn(trouble());
    mirrors_.fail_all(loss(trouble()));
  }
  if (now >= confirm_by_ && silence < 2 * options.heartbeat()) {
    confirm_by_ = base::kNever;
    mirrors_.fail_unconfirmed(loss("its host's relay no longer knows it"));
  }
  // Every outage within the limit is over by now, so this is the attempt that counts.
  if (silence > options.silence_limit + options.heartbeat() &&
      !std::exchange(has_had_last_chance_, true)) {
    next_attempt_ = kAtOnce;
    retry_ = kFirstRetry;
  }
  const bool is_silent =
      !current_ || silence > std::max(2 * options.heartbeat() + options.tick(), kLeastSilence);
  // A job has failed for good once it has lost a node.
  const bool is_wanted = !has_peer_left_ && !is_redundant_ && !(is_lost_ && options.is_driven);
  needs_connection_ = is_silent && is_wanted;
  if (next_attempt() == kAtOnce) {
    connect(now);
  }
  if (is_redundant_ || has_peer_left_) {
    sign_.reset();
  } else if (is_silent) {
    show("down: " + last_error_);
  } else {
    const std::string taken = options.is_driven ? "" : mirrors_.taken_name();
    show(taken.empty() ? "up: " + host_ : "in conflict: both have " + taken);
  }
}

std::string Link::trouble() const {
  return base::concat("the relay of ", host_, " has been silent for over ",
                      base::seconds_text(relay_.options.silence_limit), " (", last_error_, ")");
}

void Link::connect(base::Instant now) {
  retry_ = std::clamp(retry_, kFirstRetry, kSlowestRetry);
  next_attempt_ = now + std::exchange(retry_, 2 * retry_);
  if (attempts_.size() == kMostAttempts) {
    drop(ConnectionPtr(attempts_.front()));
  }
  grpc::ChannelArguments arguments;
  arguments.SetSslTargetNameOverride(server_name_);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL,
                   1);  // Or it would reuse the silent connection.
  for (const char* feature : {GRPC_ARG_ENABLE_HTTP_PROXY, GRPC_ARG_ENABLE_RETRIES,
                              GRPC_ARG_HTTP2_BDP_PROBE, GRPC_ARG_ENABLE_CHANNELZ}) {
    arguments.SetInt(feature, 0);
  }
  const Credentials& own = relay_.credentials;
  const auto connection = attempts_.emplace_back(std::make_shared<Connection>());
  connection->stub = wire::Relay::NewStub(grpc::CreateCustomChannel(
      (address_.starts_with('[') ? "ipv6:" : "ipv4:") + address_,
      grpc::SslCredentials({own.authority, own.key, own.certificate}), arguments));
  connection->stream = connection->stub->AsyncFollow(
      &connection->context, relay_.queue,
      when_done([link = weak_from_this(), connection](bool has_started) {
        if (const auto self = link.lock(); self && has_started) {
          wire::Request request;
          *request.mutable_hello() = self->relay_.hello;
          self->write(connection, request);
        }
        if (const auto self = link.lock()) {
          self->read(connection);
        }
      }));
}

void Link::read(const ConnectionPtr& connection) {
  connection->stream->Read(
      &connection->batch, when_done([link = weak_from_this(), connection](bool has_read) {
        const auto self = link.lock();
        if (!self || connection->is_dropped) {
          return;
        }
        if (has_read) {
          self->take(connection);
          return;
        }
        connection->stream->Finish(
            &connection->status, when_done([link, connection](bool /*has_finished*/) {
              if (const auto still = link.lock(); still && !connection->is_dropped) {
                const std::string& message = connection->status.error_message();
                // gRPC puts the cause after "failed to connect to all addresses; last error: CODE:
                // ".
                const std::size_t cause = message.rfind(": ");
                still->last_error_ = base::make_plain(
                    message.substr(cause == std::string::npos ? 0 : cause + 2), 100);
                still->drop(connection);
              }
            }));
      }));
}

void Link::take(const ConnectionPtr& connection) try {
  const wire::Batch& batch = connection->batch;
  if (connection != current_) {
    adopt(connection, batch.hello());
  }
  if (is_redundant_) {
    drop_all();
    return;
  }
  mirrors_.apply(batch);
  last_heard_ = base::Clock::now();
  last_error_ = "no answer";
  has_had_last_chance_ = false;
  retry_ = kFirstRetry;
  while (!attempts_.empty()) {
    drop(ConnectionPtr(attempts_.front()));
  }
  if (batch.is_last()) {
    has_peer_left_ = true;
    mirrors_.fail_all(loss("its host's relay has ended"));
    drop_all();
  } else {
    read(connection);
  }
} catch (const std::exception& error) {
  last_error_ = error.what();
  warn(base::concat("refused what ", address_, " has sent: ", error.what()));
  drop(connection);
}

void Link::adopt(const ConnectionPtr& connection, const wire::Hello& hello) {
  validate(hello);
  if (hello.job() != relay_.hello.job()) {
    base::fail(base::Code::kPermissionDenied, "the relays are of different jobs");
  }
  is_redundant_ = hello.instance() != instance_ && is_known_(hello.instance());
  if (is_redundant_) {
    return;
  }
  std::erase(attempts_, connection);
  if (current_) {
    drop(ConnectionPtr(current_));
  }
  current_ = connection;
  instance_ = hello.instance();
  host_ = hello.host();
  is_lost_ = false;
  confirm_by_ = base::Clock::now() + relay_.options.time_to_loss();
  mirrors_.note_new_connection();
}

void Link::flush() {
  if (current_ && !current_->is_writing && mirrors_.has_request()) {
    wire::Request request;
    mirrors_.fill(request);
    write(current_, request);
  }
}

void Link::write(const ConnectionPtr& connection, const wire::Request& request) {
  connection->is_writing = true;
  connection->stream->Write(request, when_done([connection](bool has_written) {
                              connection->is_writing = !has_written;
                            }));
}

void Link::drop(const ConnectionPtr& connection) {
  connection->is_dropped = true;
  connection->context.TryCancel();
  std::erase(attempts_, connection);
  if (connection == current_) {
    current_.reset();
  }
}

void Link::drop_all() {
  while (current_ || !attempts_.empty()) {
    drop(ConnectionPtr(current_ ? current_ : attempts_.front()));
  }
}

wire::Failure Link::loss(const std::string& reason) const {
  wire::Failure failure;
  failure.set_cause(EVRING_PEER_LOST);
  failure.set_reason(base::make_plain(reason, EVRING_REASON_SIZE - 1));
  failure.mutable_culprit()->set_host(host_);
  return failure;
}

void Link::show(const std::string& state) try {
  if (std::exchange(shown_, state) == state) {
    return;
  }
  if (!sign_) {
    sign_.emplace(EventOptions{
        .name = base::concat(kLinkPrefix, relay_.hello.instance() % 1'000'000, "/", address_)});
  }
  sign_->set_label(base::make_plain(state, EVRING_LABEL_SIZE - 1));
} catch (const Error& error) {
  warn(error.what());
}

}  // namespace evring::relay
