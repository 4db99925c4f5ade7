#include "tests/support/sim/context.hpp"

#include <utility>

#include "tests/support/sim/refusal.hpp"

namespace evring::sim {
namespace {

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

}  // namespace

Stream::Stream(Context& context) : context_(context), id_(next_id()) {}

void Stream::submit(Queue::Operation operation) {
  context_.require_healthy();
  require(capture_ != Capture::kInvalidated, Refusal::kCaptureInvalidated);
  if (capture_ == Capture::kActive) {
    captured_->nodes.push_back(std::move(operation));
    return;
  }
  queue_.push([this, run = std::move(operation)] { return context_.stopped() || run(); });
}

void Stream::begin_capture() {
  require(capture_ == Capture::kNone, Refusal::kIllegalState);
  captured_ = std::make_unique<Graph>(Graph{next_id()});
  capture_ = Capture::kActive;
}

std::unique_ptr<Graph> Stream::end_capture() {
  std::unique_ptr<Graph> graph = std::move(captured_);
  const Capture ended = capture_.exchange(Capture::kNone);
  require(ended != Capture::kNone, Refusal::kIllegalState);
  require(ended != Capture::kInvalidated, Refusal::kCaptureInvalidated);
  return graph;
}

void Stream::forbid_capture() {
  Capture found = Capture::kActive;
  capture_.compare_exchange_strong(found, Capture::kInvalidated);
  require(found == Capture::kNone, Refusal::kCaptureUnsupported);
}

Context::Context(int ordinal) : ordinal_(ordinal), id_(next_id()) {}

std::shared_ptr<Stream> Context::add_stream() {
  require_healthy();
  const std::lock_guard lock(mutex_);
  return streams_.emplace_back(std::make_shared<Stream>(*this));
}

std::shared_ptr<Stream> Context::default_stream() { return implicit_stream(0); }

std::shared_ptr<Stream> Context::this_threads_stream() {
  thread_local const std::uint64_t thread_key = next_id();
  return implicit_stream(thread_key);
}

std::shared_ptr<Stream> Context::implicit_stream(std::uint64_t key) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Stream>& stream = implicit_streams_[key];
  if (!stream) {
    stream = streams_.emplace_back(std::make_shared<Stream>(*this));
  }
  return stream;
}

std::vector<std::shared_ptr<Stream>> Context::streams() const {
  const std::lock_guard lock(mutex_);
  return streams_;
}

void Context::drain() const {
  for (const std::shared_ptr<Stream>& stream : streams()) {
    stream->queue().drain();
  }
}

void Context::shut_down() {
  shut_down_ = true;
  drain();
}

void Context::require_healthy() const {
  require(!shut_down_, Refusal::kInvalidContext);
  require(!faulted_, Refusal::kFaulted);
}

}  // namespace evring::sim
