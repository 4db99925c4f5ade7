#include "relay/follower.hpp"

#include "base/error.hpp"
#include "relay/messages.hpp"

namespace evring::relay {

void Follower::await_call(wire::Relay::AsyncService& service,
                          std::function<void(std::shared_ptr<Follower>)> on_call) {
  service.RequestFollow(
      &context_, &stream_, relay_.queue, relay_.queue,
      when_done([self = shared_from_this(), on_call = std::move(on_call)](bool has_come) {
        if (has_come) {
          self->last_write_ = base::Clock::now();
          self->read();
          on_call(self);
        }
      }));
}

// One at a time, so a peer that floods is held back by its own connection.
void Follower::read() {
  stream_.Read(&request_, when_done([this, self = shared_from_this()](bool has_read) {
    if (is_over_) {
      return;
    }
    if (!has_read) {
      has_taken_all_ = has_sent_last_;
      finish();
      return;
    }
    try {
      if (instance_ == 0) {
        greet(request_.hello());
      }
      relay_.exports.apply(request_, outbox_);
      read();
    } catch (const std::exception& error) {
      refuse(error.what());
    }
  }));
}

void Follower::greet(const wire::Hello& hello) {
  validate(hello);
  if (hello.job() != relay_.hello.job()) {
    base::fail(base::Code::kPermissionDenied, "the relays are of different jobs");
  }
  instance_ = hello.instance();
  heartbeat_ = std::chrono::milliseconds(hello.heartbeat_ms());
  relay_.exports.subscribe(outbox_);
}

void Follower::flush(base::Instant now, bool is_tick) {
  if (is_over_) {
    return;
  }
  if (instance_ == 0 || is_writing_) {
    if (now - last_write_ > relay_.options.time_to_loss()) {
      context_.TryCancel();
    }
    return;
  }
  const bool is_due = !outbox_.empty() || now - last_write_ + relay_.options.tick() > heartbeat_ ||
                      (relay_.is_ending && !has_sent_last_);
  if (!outbox_.is_urgent() && !(is_tick && is_due)) {
    return;
  }
  wire::Batch batch;
  if (!std::exchange(has_greeted_, true)) {
    *batch.mutable_hello() = relay_.hello;
  }
  relay_.exports.fill(batch, outbox_);
  has_sent_last_ = relay_.is_ending && outbox_.empty();
  batch.set_is_last(has_sent_last_);
  is_writing_ = true;
  last_write_ = now;
  stream_.Write(batch, when_done([this, self = shared_from_this()](bool /*has_written*/) {
                  is_writing_ = false;
                  if (is_over_) {
                    finish();
                  }
                }));
}

void Follower::refuse(const std::string& why) {
  warn(base::concat("refused ", context_.peer(), ": ", why));
  status_ = {grpc::PERMISSION_DENIED, why};
  finish();
}

void Follower::finish() {
  is_over_ = true;
  relay_.exports.unsubscribe(outbox_);
  if (is_writing_) {
    context_.TryCancel();  // The write's completion comes back here.
  } else {
    stream_.Finish(status_, when_done([self = shared_from_this()](bool /*has_finished*/) {}));
  }
}

}  // namespace evring::relay
