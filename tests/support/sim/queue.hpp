#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

namespace evring::sim {

// Runs operations in order on a thread of its own. What is left at destruction is dropped.
class Queue {
 public:
  // Returns false to be tried again a little later: that is how a stream waits.
  using Operation = std::function<bool()>;

  // About what a real stream takes behind a wait.
  static constexpr std::size_t kDepth = 1000;

  Queue();

  // Blocks while the queue is full.
  void push(Operation operation);

  [[nodiscard]] bool idle() const;
  void drain() const;

  // In a forked child, which has no copy of the thread: runs what was queued at the fork.
  void run_inherited();

 private:
  void run(const std::stop_token& stop);

  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  std::deque<Operation> operations_;  // The front one stays until it has finished.
  std::jthread thread_;
};

}  // namespace evring::sim
