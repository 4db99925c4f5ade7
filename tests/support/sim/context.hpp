// A simulated GPU context and its streams. Nothing here knows a vendor.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "tests/support/sim/graph.hpp"
#include "tests/support/sim/queue.hpp"

namespace evring::sim {

class Context;

class Stream {
 public:
  enum class Capture : std::uint8_t { kNone, kActive, kInvalidated };

  explicit Stream(Context& context);

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] Queue& queue() { return queue_; }
  [[nodiscard]] Capture capture() const { return capture_; }

  // Under capture the operation joins the graph. Once the context has stopped it is skipped.
  void submit(Queue::Operation operation);

  void begin_capture();
  // The graph so far; null if there is no capture.
  [[nodiscard]] Graph* captured() const { return captured_.get(); }
  std::unique_ptr<Graph> end_capture();
  // For a call that a capture forbids: spoils the capture, if there is one, and refuses.
  void forbid_capture();

 private:
  Context& context_;
  std::uint64_t id_;
  std::atomic<Capture> capture_{Capture::kNone};
  std::unique_ptr<Graph> captured_;
  Queue queue_;
};

class Context {
 public:
  explicit Context(int ordinal);

  [[nodiscard]] int ordinal() const { return ordinal_; }
  // Unlike handles, the ids of contexts and streams never repeat.
  [[nodiscard]] std::uint64_t id() const { return id_; }

  // The context keeps its streams, as a destroyed stream still finishes its work.
  std::shared_ptr<Stream> add_stream();
  std::shared_ptr<Stream> default_stream();
  std::shared_ptr<Stream> this_threads_stream();
  [[nodiscard]] std::vector<std::shared_ptr<Stream>> streams() const;

  void drain() const;

  // Each stops all the streams for good. A fault is sticky: later calls report it.
  void fault() { faulted_ = true; }
  void shut_down();
  [[nodiscard]] bool stopped() const { return faulted_ || shut_down_; }
  void require_healthy() const;

 private:
  std::shared_ptr<Stream> implicit_stream(std::uint64_t key);

  int ordinal_;
  std::uint64_t id_;
  std::atomic<bool> faulted_{false};
  std::atomic<bool> shut_down_{false};
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Stream>> streams_;
  std::map<std::uint64_t, std::shared_ptr<Stream>> implicit_streams_;
};

}  // namespace evring::sim
