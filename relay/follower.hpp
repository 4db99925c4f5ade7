#pragma once

#include <grpcpp/server_context.h>

#include <memory>

#include "base/clock.hpp"
#include "evring/internal/v1/relay.grpc.pb.h"
#include "relay/shared_state.hpp"

namespace evring::relay {

// A peer's connection to this relay, over which it follows this node's events.
class Follower : public std::enable_shared_from_this<Follower> {
 public:
  explicit Follower(SharedState& relay) : relay_(relay) {}
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  ~Follower() { relay_.exports.unsubscribe(outbox_); }

  // Calls `on_call` once a peer has connected.
  void await_call(wire::Relay::AsyncService& service,
                  std::function<void(std::shared_ptr<Follower>)> on_call);

  // Sends what is urgent, and on a tick the rest or a heartbeat.
  void flush(base::Instant now, bool is_tick);
  void refuse(const std::string& why);

  [[nodiscard]] bool is_over() const noexcept { return is_over_; }
  // The peer's instance, once it has hung up after the last batch. Otherwise 0.
  [[nodiscard]] std::uint64_t instance_that_has_all() const noexcept {
    return has_taken_all_ ? instance_ : 0;
  }

 private:
  void read();
  void greet(const wire::Hello& hello);
  void finish();

  SharedState& relay_;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<wire::Batch, wire::Request> stream_{&context_};
  wire::Request request_;
  Exports::Outbox outbox_;
  std::uint64_t instance_ = 0;
  base::Nanos heartbeat_{};
  base::Instant last_write_ = base::Clock::now();
  grpc::Status status_;
  bool has_greeted_ = false;
  bool is_writing_ = false;
  bool has_sent_last_ = false;
  bool has_taken_all_ = false;
  bool is_over_ = false;
};

}  // namespace evring::relay
