#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "daemon/server/rpc.hpp"

namespace evring::daemon {

// A call that answers with a stream. The domain's thread, which knows it as a `Sink`, queues
// messages, and gRPC writes them one at a time.
template <class Message, class Sink>
class StreamCall : public OpenCall<grpc::ServerWriteReactor<Message>>, public Sink {
 public:
  using OpenCall<grpc::ServerWriteReactor<Message>>::OpenCall;

  void end(const grpc::Status& status) final {
    std::unique_lock lock(mutex_);
    ending_ = status;
    if (queue_.empty()) {
      proceed(std::move(lock));
    } else if (!status.ok()) {
      queue_.resize(1);  // Only the write under way, so that a stalled reader costs little.
    }
  }

  void finish(const std::optional<base::Error>& error) final {
    if (error) {
      this->end_with(*error);
    } else {
      end(grpc::Status::OK);
    }
  }

 protected:
  void write(Message message) {
    std::unique_lock lock(mutex_);
    queue_.push_back(std::move(message));
    if (queue_.size() == 1) {
      proceed(std::move(lock));
    }
  }

  std::size_t unwritten() {
    const std::scoped_lock lock(mutex_);
    return queue_.size();
  }

 private:
  // A failed write means that the call is cancelled, so the rest fail quickly too.
  void OnWriteDone(bool /*ok*/) final {  // NOLINT(readability-identifier-naming): gRPC's.
    std::unique_lock lock(mutex_);
    queue_.pop_front();
    proceed(std::move(lock));
  }

  // Unlocks first: once the call has finished, gRPC may delete it.
  void proceed(std::unique_lock<std::mutex> lock) {
    const Message* next = queue_.empty() ? nullptr : &queue_.front();
    const std::optional<grpc::Status> ending = ending_;
    lock.unlock();
    if (next != nullptr) {
      this->StartWrite(next);
    } else if (ending) {
      this->Finish(*ending);
    }
  }

  std::mutex mutex_;
  std::deque<Message> queue_;  // Its front is being written.
  std::optional<grpc::Status> ending_;
};

}  // namespace evring::daemon
