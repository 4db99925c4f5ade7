#pragma once

#include <evring/evring.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>

#include "base/fd.hpp"
#include "client/event/event.hpp"
#include "client/guard/stream_guard.hpp"
#include "client/wait/watcher.hpp"
#include "shm/breaking.hpp"

namespace evring::client {

// Gets the failure, or nothing if the record has completed.
using OnDone = std::function<void(const std::optional<shm::Report>&)>;

// What becomes of a record that is over already.
enum class IfOver : std::uint8_t { kCallAtOnce, kLeaveToWatcher };

void when_done(Watcher& watcher, const Fence& fence, Watcher::Key key, IfOver if_over,
               OnDone on_done);

// A queue of finished fences behind an eventfd, which is readable exactly while it is not empty.
class Poller : public std::enable_shared_from_this<Poller> {
 public:
  // With no watcher it has its own and no descriptor, and its queue fills only during wait().
  Poller(Watcher* watcher, StreamGuard& guard);

  [[nodiscard]] int fd() const noexcept { return fd_.get(); }
  [[nodiscard]] bool is_inherited() const noexcept {
    return generation_ != base::Generation::current();
  }

  void add(const Fence& fence, std::uint64_t tag);
  // With no tag, all.
  void remove(std::optional<std::uint64_t> tag);
  std::size_t take(std::span<evring_completion> completions);

  // Until the queue is not empty, or wake() has been called. One thread at a time.
  void wait();
  void wake();

 private:
  struct Finished {
    std::uint64_t tag;
    std::optional<shm::Report> failure;
  };

  void push(std::uint64_t serial, const Finished& finished);
  void clear_fd_if_empty() const noexcept;

  Watcher& own_watcher();

  std::optional<Watcher> own_watcher_;
  Watcher& watcher_;
  bool is_woken_ = false;  // For the thread in wait().
  StreamGuard& guard_;
  const std::uint32_t generation_ = base::Generation::current();
  const base::UniqueFd fd_;
  std::mutex mutex_;
  // The fences that are still awaited, by tag and serial number. One that is removed just as it
  // finishes is not in here, and so yields nothing.
  std::set<std::pair<std::uint64_t, std::uint64_t>> awaited_;
  std::uint64_t added_ = 0;
  std::deque<Finished> finished_;
};

}  // namespace evring::client
