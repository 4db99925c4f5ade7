#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "daemon/server/messages.hpp"
#include "daemon/server/rpc.hpp"

namespace evring::daemon {

// A WatchEvents stream. The domain's thread queues changes, and gRPC writes one at a time.
class WatchCall final : public OpenCall<grpc::ServerWriteReactor<v1::EventChange>>,
                        public WatchSink {
 public:
  using OpenCall::OpenCall;

  std::size_t backlog() override {
    const std::scoped_lock lock(mutex_);
    return queue_.size();
  }

  void send(Change change, const EventView& event, const std::string& domain) override {
    v1::EventChange message;
    message.set_kind(static_cast<v1::EventChange::Kind>(change));
    fill(*message.mutable_event(), event, domain);
    std::unique_lock lock(mutex_);
    queue_.push_back(std::move(message));
    if (queue_.size() == 1) {
      proceed(std::move(lock));
    }
  }

  void finish(const std::optional<base::Error>& error) override {
    if (error) {
      end_with(*error);
    } else {
      end(grpc::Status::OK);
    }
  }

  void end(const grpc::Status& status) override {
    std::unique_lock lock(mutex_);
    ending_ = status;
    if (queue_.empty()) {
      proceed(std::move(lock));
    } else if (!status.ok()) {
      queue_.resize(1);  // Only the write under way, so that a stalled reader costs little.
    }
  }

 private:
  // A failed write means that the call is cancelled, so the rest fail quickly too.
  void OnWriteDone(bool /*ok*/) override {
    std::unique_lock lock(mutex_);
    queue_.pop_front();
    proceed(std::move(lock));
  }

  // Unlocks first: once the call has finished, gRPC may delete it.
  void proceed(std::unique_lock<std::mutex> lock) {
    const v1::EventChange* next = queue_.empty() ? nullptr : &queue_.front();
    const std::optional<grpc::Status> ending = ending_;
    lock.unlock();
    if (next != nullptr) {
      StartWrite(next);
    } else if (ending) {
      Finish(*ending);
    }
  }

  std::mutex mutex_;
  std::deque<v1::EventChange> queue_;  // Its front is being written.
  std::optional<grpc::Status> ending_;
};

}  // namespace evring::daemon
