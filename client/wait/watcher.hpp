#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "base/clock.hpp"
#include "base/futex.hpp"
#include "client/wait/host_wait.hpp"

namespace evring::client {

// Waits for any number of records on one thread, for callbacks, pollers and graphs.
class Watcher {
 public:
  // Called once, and must not block. It owns whatever keeps the record's ring held.
  using Action = std::function<void(shm::Outcome)>;

  struct Key {
    const void* owner = nullptr;
    std::uint64_t tag = 0;
    bool is_for_host = true;  // Otherwise it stands in for a stream, and is shown as that.
  };

  // `on_first` must get the thread to call serve() again.
  explicit Watcher(std::function<void()> on_first) : on_first_(std::move(on_first)) {}

  void add(const Record& record, Key key, Action action);

  // With no tag, all the owner's. An action that is under way still runs.
  void cancel(const void* owner, std::optional<std::uint64_t> tag);

  // Runs the actions that are due, or sleeps until one may be. False if there is nothing to watch.
  bool serve(base::Instant until) noexcept;

 private:
  struct Entry {
    Record record;
    Key key;
    Action action;
    base::Instant since;
    shm::Outcome outcome = shm::Outcome::kPending;
    WaitReport::Place place{};
  };

  const std::function<void()> on_first_;
  base::Futex added_ = 0;
  std::mutex mutex_;
  std::list<Entry> entries_;
  base::Instant last_change_;
};

}  // namespace evring::client
