#pragma once

#include <cstdint>

#include "base/error.hpp"
#include "client/runtime/watched_process.hpp"

namespace evring::client {

struct Hold;

// Makes this process a producer of an event in the place of a worker that has yet to declare
// itself. So another producer's close does not end the event early, and if the worker ends first,
// somebody is there to leave in its name. It holds the event by itself until it is destroyed.
class StandIn {
 public:
  StandIn(Hold& hold, pid_t worker);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  // Unless is_relieved() has said so, this process leaves as a producer that was lost.
  ~StandIn();

  // Looks whether the worker has declared itself or ended, or the event has broken. Once it returns
  // true, the event has the worker's departure if there was one, and this has no job left.
  [[nodiscard]] bool is_relieved();

  // Whether the worker's end and its declaration will each wake this process.
  [[nodiscard]] bool is_news_announced() const noexcept;

  [[nodiscard]] const WatchedProcess& worker() const noexcept { return worker_; }

 private:
  [[nodiscard]] bool has_worker_declared() const;
  [[nodiscard]] bool was_worker_last_to_leave() const;
  [[nodiscard]] bool is_worker(std::uint32_t client) const;

  Hold& hold_;
  const WatchedProcess worker_;
  base::Code own_departure_ = base::Code::kProducerLost;
};

}  // namespace evring::client
