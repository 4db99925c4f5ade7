#include "tests/support/sim/queue.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace evring::sim {
namespace {

// Nothing announces a store to memory, so a wait polls, the more rarely the longer it lasts.
void finish(const Queue::Operation& operation, const std::stop_token& stop) {
  constexpr std::chrono::microseconds kLongestPause{2000};
  std::chrono::microseconds pause{10};
  while (!operation() && !stop.stop_requested()) {
    std::this_thread::sleep_for(pause);
    pause = std::min(pause + pause / 4, kLongestPause);
  }
}

}  // namespace

Queue::Queue() : thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Queue::push(Operation operation) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return operations_.size() < kDepth; });
  operations_.push_back(std::move(operation));
  changed_.notify_all();
}

bool Queue::idle() const {
  const std::lock_guard lock(mutex_);
  return operations_.empty();
}

void Queue::drain() const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return operations_.empty(); });
}

void Queue::run_inherited() {
  for (const Operation& operation : operations_) {
    finish(operation, {});
  }
}

void Queue::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !operations_.empty(); }) &&
         !stop.stop_requested()) {
    const Operation& operation = operations_.front();
    lock.unlock();
    finish(operation, stop);
    lock.lock();
    operations_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace evring::sim
